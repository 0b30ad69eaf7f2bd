! Spends its time in a module's procedure.
module mesh
contains
  subroutine relax(x)
    real(8), volatile :: x
    do i = 1, 60000000
      x = x * 0.5d0 + 1
    end do
  end subroutine
end module

program names
  use mesh
  real(8) :: x = 0
  call relax(x)
end program
