! Spends its time in a module's procedure.
module mesh
contains
  subroutine relax(x)
    real(8), volatile :: x
    real :: seconds = 0
    do while (seconds < 0.15)
      do i = 1, 1000000
        x = x * 0.5d0 + 1
      end do
      call cpu_time(seconds)
    end do
  end subroutine
end module

program names
  use mesh
  real(8) :: x = 0
  call relax(x)
end program
