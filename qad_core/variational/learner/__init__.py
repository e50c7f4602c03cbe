"""The Bayesian learner: a layered circuit whose entanglers can be pruned, pure or with a channel."""
