! Two modules have a variable of the same name. Each subroutine is called with 1 to 39.
module first
  integer :: n = 5
end module

module second
  integer :: n = 20, k = 30
end module

module third
  use second, only: n, last => k
  integer :: k = 3
contains
  subroutine in_module(i)
    if (i > 100) print *, n + last + k
  end subroutine
end module

subroutine with_second(i)
  use second
  if (i > 100) print *, n
end subroutine

subroutine with_first(i)
  use first
  if (i > 100) print *, n
end subroutine

use third, only: in_module
do i = 1, 39
  call in_module(i)
  call with_second(i)
  call with_first(i)
end do
end
