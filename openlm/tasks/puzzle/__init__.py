"""Puzzles: sliding tiles, Rubik's cubes, and any that a user gives as permutations."""
