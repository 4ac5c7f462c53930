# Edits are taken up within seconds. docs/configuration.md lists the keys.
evaluators:
  # The rule that the demo's bad release breaks.
  verify_first:
    type: tool_policy
    before: {issue_refund: [verify_user]}
    where: {service: demo-shop}
