# The Tensix model: its share of `make test-data`.

test-data: test-tensix
