"""Reading the time of a deposit out of a customer's own sentence, in Thai or English."""
