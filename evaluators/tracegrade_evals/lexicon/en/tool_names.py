"""English words in the names of tools, in lower case, by what they tell about the tool."""

import re

from tracegrade_evals.lexicon import word_set

FILLERS = word_set("to by for of from and or the a in on with tool api mcp")
WAITS = word_set("sleep wait pause")

# Actions that move something by one step.
INCREMENTS = word_set(
    "press keypress keystroke hotkey keyboard scroll swipe wheel zoom undo redo step skip increment decrement"
)
DIRECTIONS = word_set("up down left right back north south east west")

# A direction moves something only after one of these, and not in `top_up` or `roll_back`.
MOVES = word_set("move go walk turn pan page arrow key cursor nudge navigate volume brightness")

# Verbs of action that an increment's name may hold, and whole names that are increments.
VERBS_IN_INCREMENTS = word_set("move send forward")
INCREMENTS_IF_ALONE = (("key",), ("send", "keys"))

# Tools that may be given the identifier of a record that does not exist yet.
CREATES = word_set("create new register insert upsert save write put store generate")
RENAMES = word_set("rename copy clone duplicate fork")
ADDS_ITEM = word_set("add todo plan")

# Tools whose normal results look like errors.
LINTERS = word_set("lint linter eslint diagnostics typecheck")
PROBES = word_set("ping probe head headers health status")
LOG_READERS = word_set("log logs")

PREPOSITIONS = word_set("to for from on of by with")

# Tools for which a false flag is an ordinary answer.
MAY_CHANGE_NOTHING = word_set(
    "is has was can status state validate verify test preview simulate plan toggle ensure upsert"
)

# Things that are created before anyone accepts or submits them.
PROPOSALS = word_set("invite invitation offer quote proposal form")

DRY_RUN = re.compile(r"dry.?run|preview|draft|simulat|validate|check.?mode", re.IGNORECASE)
SCHEMA_OBJECTS = word_set("table index schema column")

# A tool that hands the job to a person.
HUMAN_STEMS = word_set("human escalat operator")

# Too common to show that two tools are about the same thing.
VAGUE_STEMS = word_set("detail info data user all id")

# Lookups that list what is on offer, not what was done.
CATALOGUES = word_set("available availability slots options quote search")

# A tool whose name has all the words of one of these answers the user, asks them, or passes the turn on.
CLOSING_NAMES = tuple(
    frozenset(name.split())
    for name in (
        *("request confirmation", "request approval", "request credential", "request input", "user choice"),
        *("ask user", "ask human", "transfer human", "escalate", "handoff", "exit loop", "end call", "hang up"),
        *("end conversation", "final answer", "final result", "model response", "structured output", "respond user"),
    )
)
