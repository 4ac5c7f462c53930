# The default evaluators, `grounding` among them, run as well.
evaluators:
  verify_first:
    type: tool_policy
    before: {issue_refund: [verify_user]}
    same: {issue_refund: [customer_id]}
    confirm: [issue_refund]
