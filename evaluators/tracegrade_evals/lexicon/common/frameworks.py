"""Names that agent frameworks give to their own tools, handoffs and exceptions."""

import re

from tracegrade_evals.lexicon import word_set

# The name of a handoff tool. The group is the agent, if the name holds one.
HANDOFF = re.compile(r"(?:transfer|transfer_back|handoff|hand_off|delegate|delegate_work|ask_question)(?:_to_(.+))?")

# Values of that group which leave it to the arguments to name the agent.
UNNAMED_AGENTS = frozenset({None, "agent", "coworker", "member"})
HANDOFF_TARGET_KEYS = ("agent_name", "agentName", "agent", "coworker", "member_id", "to_agent", "target")

# Frameworks raise these to wait for a person or to change agent.
CONTROL_FLOW_EXCEPTION = re.compile(
    r"(?:\w{1,40}\.){0,4}(?:GraphInterrupt|NodeInterrupt|ParentCommand|ApprovalRequired|CallDeferred)\b"
    r"|[(\[]{0,2}Interrupt\(value="
)

# Providers and frameworks run these without declaring them as functions.
BUILT_IN_TOOLS = word_set(
    "web_search web_search_preview web_fetch file_search google_search url_context tool_search code_interpreter "
    "code_execution python_interpreter image_generation computer final_answer adk_request_confirmation "
    "adk_request_credential adk_request_input final_result"
)
