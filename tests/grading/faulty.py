"""A user's evaluator that does what the user's text tells it."""

import os
import re
import time

from tracegrade_evals import Evaluator, Score

print("noise at import")


class Faulty(Evaluator):
    def evaluate(self, invocation):
        print("noise while evaluating")
        match invocation.user_text:
            case "raise":
                raise ValueError("broken \ud83d")
            case "quit":
                raise SystemExit(3)
            case "exit":
                os._exit(3)
            case "spin":
                re.match("(a+)+$", "a" * 64 + "b")
            case "dawdle":
                time.sleep(3)
                return False
            case "nan":
                return float("nan")
            case "object":
                return Score(1, details={"thing": object()})
        return True
