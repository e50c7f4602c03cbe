"""`python -m qad_app` is `qad`, for a program that must start this very installation."""

from qad_app.cli import main

if __name__ == "__main__":
    main()
