"""Each command is a module or a folder, with its flags, its code and its output. No process imports it."""
