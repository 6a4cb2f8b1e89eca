"""`PreTrainedTokenizer` subclasses. They translate arguments and results, and hold no tokenizing logic."""
