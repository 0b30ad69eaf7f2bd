// Collects garbage often while other goroutines compute, so that the runtime preempts them with SIGURG.
package main

import (
	"fmt"
	"runtime"
	"time"
)

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

func main() {
	for worker := 1; worker < runtime.GOMAXPROCS(0); worker++ {
		go fibonacci(90)
	}
	start := time.Now()
	for round := 0; round < 500; round++ {
		runtime.GC()
	}
	fmt.Println("loop", time.Since(start).Seconds())
}
