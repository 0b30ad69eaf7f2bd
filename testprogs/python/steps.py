"""Works for a tenth of a second in each of five steps, and prints a line after each without flushing it."""

import time


class Solver:
    def relax(self, seconds: float) -> None:
        until = time.process_time() + seconds
        while time.process_time() < until:
            sum(range(2000))


def main() -> None:
    for step in range(1, 6):
        Solver().relax(0.1)
        print("step", step)


main()
