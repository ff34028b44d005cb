"""`python -m eneros_sim`."""

from eneros_sim.cli.main import main

if __name__ == "__main__":
    main()
