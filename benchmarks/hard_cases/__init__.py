"""Model-written, model-labelled turns. They measure the evaluators only for as long as none is tuned to them."""
