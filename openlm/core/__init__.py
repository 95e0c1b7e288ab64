"""The words that all else uses: Task, Observation, Batch, Network, Objective, Solver and Noise."""
