"""Reading English and Chinese questions: normal forms, literals, intent and privacy."""
