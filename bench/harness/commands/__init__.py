"""One module for each command in bench/."""
