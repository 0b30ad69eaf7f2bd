// Works in its main goroutine and then in a second one, and calls `milestone` after each round.
// Usage: goroutines ROUNDS TURNS
package main

import (
	"os"
	"strconv"
)

var sum int

func milestone(round int) { sum ^= round }

func work(rounds, turns int) {
	for round := 0; round < rounds; round++ {
		for turn := 0; turn < turns; turn++ {
			sum += turn * round
		}
		milestone(round)
	}
}

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	turns, _ := strconv.Atoi(os.Args[2])
	work(rounds, turns)
	done := make(chan bool)
	go func() {
		work(rounds, turns)
		done <- true
	}()
	<-done
}
