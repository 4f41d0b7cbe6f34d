"""Before the model: a text becomes sentences, and its protected spans become markers."""
