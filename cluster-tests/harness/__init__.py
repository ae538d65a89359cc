"""Server processes and a plain RESP connection, for the tests and the benchmark."""
