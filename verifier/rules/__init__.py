"""The rules that end a comparison and give its answer, one to a file. They see only numbers, and do no I/O."""
