"""`python -m pdec`."""

from pdec.cli import main

main()
