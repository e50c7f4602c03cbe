"""From a goal in plain English to typed questions, or else to a refusal."""
