"""Set-up, the interpreter, and the process in which the core runs."""
