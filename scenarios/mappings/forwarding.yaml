# How Beacon labels the events that it forwards. A destination gets the same fields as the log, so
# no word such as `lacks event.id` or `adds raw.note` is listed.
- describes: 0f3a369a188591abc6d1565f9427d6a5c75ead4e

- behaviour: splunk-delivery
  is: [source beacon-endpoint-agent, "sourcetype beacon:endpoint", host, no @timestamp]
- behaviour: falcon-delivery
  is: [source beacon-endpoint-agent, sourcetype json, no host, "@timestamp"]
