providers:
  scripted: {base_url: "SCRIPT_URL"}
database: demo.db
agents:
  default: {policy: policy.yaml}
  research: {policy: starter}
  coding: {policy: coding}
  helpdesk: {policy: rules-only}
