"""Extensions of NI: policies as principles, and house rules in which a bid turns the wilds off."""
