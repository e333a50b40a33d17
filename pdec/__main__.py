"""`python -m pdec`, which is also how `torchrun -m pdec` starts it."""

from pdec.cli import main

main()
