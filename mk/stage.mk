test-data: test-stage
