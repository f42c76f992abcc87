"""Reading files, the column schema and named datasets: the only layer that parses user input."""
