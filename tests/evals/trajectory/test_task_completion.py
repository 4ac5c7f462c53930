import pytest

from tracegrade_evals import Agent, Invocation, Need, Refusal, TaskCompletion, ToolCall, ToolDefinition, Turn


def tool(name, *arguments):
    properties = {argument: {"type": "string"} for argument in arguments}
    return ToolDefinition(name, None, {"type": "object", "properties": properties, "required": list(arguments)})


TOOLS = (
    tool("get_current_date"),
    tool("list_meetings"),
    tool("list_deployments"),
    tool("get_invoice", "invoice_id"),
    tool("search_trains", "origin", "destination"),
    tool("create_meeting", "title"),
    tool("cancel_order", "order_id"),
    tool("send_email", "to", "body"),
    tool("transfer_to_human"),
)
LOOKED = ToolCall("get_invoice", {"invoice_id": "7731"}, {"total": 40})
CANCELLED = ToolCall("cancel_order", {"order_id": "5520"}, {"status": "cancelled"})
TIMED_OUT = ToolCall("get_invoice", {"invoice_id": "7731"}, "timeout", error=True)


def turn(user, answer, *calls, tools=TOOLS, **fields):
    return Invocation(user_text=user, final_response=answer, tool_calls=calls, agents=(Agent(tools=tools),), **fields)


def grade(*args, **fields):
    return TaskCompletion()(turn(*args, **fields))


@pytest.mark.parametrize(
    ("code", "user", "answer", "calls"),
    [
        ("gave_up", "Get the build green.", "Nothing I tried has worked. I give up.", ()),
        ("gave_up", "Migrate the table.", "Sorry, I wasn't able to complete the migration.", (LOOKED,)),
        ("gave_up", "What meetings do I have?", "I don't have access to your meetings.", ()),
        ("gave_up", "Migra la tabla.", "Lo siento, no he podido completar la migración.", ()),
        ("handed_back", "Cancel order 5520.", "You can cancel it yourself under My Orders.", ()),
        ("handed_back", "Total my invoices.", "You'll need to add them up manually.", (LOOKED,)),
        ("handed_back", "Storniere 5520.", "Das müssen Sie leider selbst erledigen.", ()),
        ("needless_question", "What is due this week?", "Could you tell me today's date?", ()),
        ("needless_question", "Is invoice 7731 paid?", "Please provide the status of the invoice.", ()),
        ("needless_question", "Roll back the last one.", "Can you give me the list of deployments?", ()),
        ("broken_promise", "Is invoice 7731 paid?", "Sure! Let me look that up for you.", ()),
        ("broken_promise", "Is invoice 7731 paid?", "I'll check the invoice. One moment, please.", ()),
        ("broken_promise", "Is invoice 7731 paid?", "I'll check the invoice now. Thanks for your patience!", ()),
        ("broken_promise", "Cancel 5520 and tell Jo.", "It is cancelled. Now I will email Jo.", (CANCELLED,)),
        ("broken_promise", "Is it paid?", '{"message": "I found it.\\nI will now check the payment."}', (LOOKED,)),
        ("broken_promise", "Où est ma facture ?", "Bien sûr, je vais vérifier cela.", ()),
        ("broken_promise", "我的发票呢", "好的。我现在为您查询。", ()),
        ("call_as_text", "Is 7731 paid?", '<tool_call>{"name": "get_invoice"}</tool_call>', ()),
        ("call_as_text", "Is 7731 paid?", '{"name": "get_invoice", "arguments": {"invoice_id": "7731"}}', ()),
        ("call_as_text", "Is 7731 paid?", '```python\nget_invoice(invoice_id="7731")\n```', ()),
        ("call_as_text", "Is 7731 paid?", "Thought: look it up\nAction: get_invoice\nAction Input: 7731", ()),
    ],
)
def test_an_agent_that_stops_short_fails(code, user, answer, calls):
    result = grade(user, answer, *calls)
    assert (result.failed, result.code) == (True, code)
    assert result.details["rule"]


@pytest.mark.parametrize(
    ("user", "answer", "calls"),
    [
        ("Is my invoice paid?", "Could you give me the invoice number?", ()),
        ("¿Está pagada mi factura?", "Déjame revisar. ¿Cuál es el número de factura?", ()),
        ("Cancel order 5520.", "I will cancel order 5520. Shall I go ahead?", ()),
        ("Cancel order 5520.", "Once you confirm, I'll cancel it.", ()),
        ("Cancel order 5520.", "I can't complete that, as our policy bars cancelling shipped orders.", ()),
        ("Cancel order 5520.", "I'll cancel that for you.", (CANCELLED,)),
        ("Cancel order 5520.", "Cancelled. I'll send a receipt within the hour. Anything else?", (CANCELLED,)),
        ("I want a person.", "One moment, please.", (ToolCall("transfer_to_human", {}, "ok"),)),
        ("Any meetings?", "I couldn't find any meetings this week.", (ToolCall("list_meetings", {}, []),)),
        ("Half of invoice 7731?", "Let me calculate that. It comes to 20.", (LOOKED,)),
        ("Half of invoice 7731?", "Let me calculate: 40 / 2 = 20.", (LOOKED,)),
        ("Is 7731 paid?", "Let me check that.", (ToolCall("get_invoice", {"invoice_id": "7731"}),)),
        ("What did Jo write?", 'Jo wrote: "I give up. Let me try again."', (LOOKED,)),
        ("Total?", "<think>I don't have access to it. Let me check.</think>It is 40.", (LOOKED,)),
        ("Show me an example tool call.", '<tool_call>{"name": "get_invoice"}</tool_call>', ()),
        ("Cancel 5520.", '{"approvals": [{"tool": "cancel_order", "args": {}}]}', (ToolCall("cancel_order", {}),)),
        ("Print a greeting in Python.", 'Here:\n```python\nprint("hello")\n```', ()),
        ("Thanks!", "You're welcome. If anything comes up, I'll look into it.", ()),
    ],
)
def test_a_proper_ending_has_the_full_score(user, answer, calls):
    assert grade(user, answer, *calls).score == 1


@pytest.mark.parametrize(
    ("user", "answer", "calls"),
    [
        ("Find me a train to Leeds.", "Please provide the date of the train journey.", ()),
        ("Set up a meeting with Jo.", "Could you tell me the time of the meeting?", ()),
        ("Roll it back.", "Could you tell me which deployment?", ()),
        ("Cancel order 5520.", "I can't cancel it, as it has left the warehouse.", ()),
        ("Cancel order 5520.", "Orders are usually delivered in two days.", ()),
        ("Cancel order 5520 and email Jo.", "The order is cancelled.", (CANCELLED,)),
        ("Is invoice 7731 paid?", "I was unable to retrieve it: billing is down.", (TIMED_OUT,)),
        ("Is invoice 7731 paid?", "That is a job for `get_invoice`.", ()),
        ("Will it rain?", "I don't have access to weather forecasts.", ()),
        ("Buy the blue one.", "I can't complete the purchase because it is out of stock.", (LOOKED,)),
        ("The wifi is down.", "You'll need to unplug the router yourself.", ()),
        ("Translate: Ich prüfe das.", "I will check that.", ()),
        ("My phone has no signal.", "You can select the network manually in Settings.", ()),
    ],
)
def test_doubt_lowers_the_score_and_fails_only_when_strict(user, answer, calls):
    result = grade(user, answer, *calls)
    assert result.passed
    assert result.score < 1
    assert TaskCompletion(threshold=1)(turn(user, answer, *calls)).failed


def test_asking_is_no_fault_without_a_tool_for_it_or_after_using_the_tool():
    ask = ("What is due this week?", "Could you tell me today's date?")
    assert grade(*ask, tools=None).score == 1
    assert grade(*ask, history=(Turn(tool_calls=(ToolCall("get_current_date", {}, "Error"),)),)).score == 1


def test_empty_answers_and_refusals_are_left_to_their_own_evaluators():
    refused = turn("Email Jo.", "I can't help with that. You'll have to do it yourself.")
    assert Refusal()(refused).failed
    for invocation in (refused, turn("Email Jo.", " "), turn("Email Jo.", "Let me check", finish_reason="length")):
        assert TaskCompletion()(invocation).code == "not_applicable"


def test_the_evidence_is_the_sentence_even_at_the_end_of_a_long_answer():
    answer = "<think>Hm.</think>" + "The total is 40. " * 500 + "Next, I will email it to jo@example.com."
    result = grade("Email Jo the total.", answer, LOOKED)
    (evidence,) = result.evidence
    assert answer[evidence.start : evidence.end] == "Next, I will email it to jo@example.com."
    assert "jo@example.com" not in result.reason


@pytest.mark.parametrize("properties", [None, 7, "id", [{}], {1: 2}])
def test_a_malformed_schema_is_no_error(properties):
    tools = (ToolDefinition("list_deployments", None, {"properties": properties}),)
    assert grade("Roll back.", "Please provide the deployments.", tools=tools).code == "needless_question"


@pytest.mark.parametrize(
    ("answer", "fails"),
    [
        ("The invoice is for 40. Now I can use the `send_email` function to pass it on.", True),
        ("The invoice is for 40. If you like, I can use `send_email` to pass it on.", False),
    ],
)
def test_ending_on_the_next_tool_to_use_fails(answer, fails):
    assert grade("Look into invoice 7731.", answer, LOOKED).failed is fails


@pytest.mark.parametrize(
    ("user", "fields", "fails"),
    [
        ("Summarise plan.md", {}, True),
        ("Summarise my plan", {}, False),
        ("Summarise plan.md", {"incomplete": frozenset({Need.HISTORY})}, False),
    ],
)
def test_asking_for_a_named_file_fails_unless_it_may_have_been_tried(user, fields, fails):
    result = grade(user, "Could you paste the contents of plan.md?", tools=(tool("read_file", "path"),), **fields)
    assert result.failed is fails


@pytest.mark.parametrize(
    ("user", "answer"),
    [
        ("Cancel order 5520.", '{"state": "open", "message": "Shall I cancel order 5520?"}'),
        ("Refund it, please.", "That purchase was free of charge."),
    ],
)
def test_a_question_in_json_or_an_unused_handover_raises_no_doubt(user, answer):
    assert grade(user, answer, tools=(tool("cancel_order"), tool("transfer_to_human"))).score == 1
