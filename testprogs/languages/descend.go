// Recurses until its stack has grown several times, prints a line, and then runs its arguments as a command.
package main

import (
	"fmt"
	"os"
	"os/exec"
)

//go:noinline
func descend(depth int) int {
	var frame [64]int
	frame[depth%64] = depth
	if depth == 5000 {
		return 0
	}
	return descend(depth+1) + frame[3]
}

func main() {
	fmt.Println("sum", descend(1))
	if len(os.Args) > 1 {
		command := exec.Command(os.Args[1], os.Args[2:]...)
		command.Stdout = os.Stdout
		command.Run()
	}
}
