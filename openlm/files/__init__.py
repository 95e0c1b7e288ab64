"""Opening what people bring, and writing files safely."""
