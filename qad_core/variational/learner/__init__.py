"""The Bayesian learner: a layered circuit, pure or with a channel, whose entanglers are pruned."""
