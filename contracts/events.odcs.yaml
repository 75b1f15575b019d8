# An example: a Kafka topic that is fresh within 30 seconds, and holds no phone numbers.
apiVersion: v3.1.0
kind: DataContract
id: events
name: Customer events
version: 1.0.0
status: active
domain: customer-data
description:
  purpose: One record for each thing that a visitor did on the site or in the app.

servers:
  - server: customer-events # tripline.yaml says where this is, and which enforcers guard it
    type: kafka
    host: localhost:9092
    format: json

schema:
  - name: events
    physicalName: customer.events # the topic
    physicalType: topic
    customProperties:
      - property: tripline
        value:
          # No field can be added unseen. Those that are known to be tempting are named in the alert.
          closed: true
          forbidden: [phone, phone_number, mobile]
          # The next line keeps bad records out of the topic, and makes forwarding wait if over 1% are bad. It needs
          #   filters: [{ contract: events, from: customer.events.raw, to: customer.events, deadLetters: customer.events.dead }]
          # under warehouses.customer-events in tripline.yaml. See docs/kafka-filter.md.
          # filter: { limit: 1% }
    quality:
      - name: The usual traffic
        type: custom
        engine: tripline
        implementation: { check: volume, timeColumn: published_at, window: 1h, delay: 1m }
    properties:
      - name: event_id
        logicalType: string
        primaryKey: true
        logicalTypeOptions:
          format: uuid
      - name: visitor_id
        logicalType: string
        required: true
      - name: event
        logicalType: string
        required: true
        quality:
          - metric: invalidValues
            arguments:
              validValues: [page_view, search, add_to_cart, purchase]
            mustBe: 0
      - name: detail
        description: Free text, such as a search. It is classified, so a breach does not copy the number to an alert.
        logicalType: string
        classification: restricted
        quality:
          - name: No phone numbers
            description: At most eight digits in a row, counting across spaces, brackets, dots, dashes and plus signs.
            metric: invalidValues
            arguments:
              pattern: '^(?:(?:[ ().+-]*[0-9]){0,8}[ ().+-]*[^0-9 ().+-])*(?:[ ().+-]*[0-9]){0,8}[ ().+-]*$'
            mustBe: 0
      - name: received_at
        logicalType: timestamp
        required: true
      - name: published_at
        description: The record's own timestamp, which is no field of its value.
        physicalName: _kafka_timestamp
        logicalType: timestamp

slaProperties:
  - property: latency
    value: 30
    unit: s
    element: events.received_at

customProperties:
  - property: tripline
    value:
      schedule: '*/15 * * * * *'
      tripAfter: 2 # one slow batch is no outage
