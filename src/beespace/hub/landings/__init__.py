"""The landing queue, one for each repo. The hub says who may land and whose turn it is; a worker does the landing."""
