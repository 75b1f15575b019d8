# The contract that `npm start` runs. The data is the U.S. Bureau of Transportation Statistics'
# on-time record for 2001, from the npm package vega-datasets.
apiVersion: v3.1.0
kind: DataContract
id: flights
name: Flights from Los Angeles
version: 1.0.0
status: active
domain: operations
description:
  purpose: One row for each domestic flight that left Los Angeles International.
  usage: Punctuality reports and route planning.

servers:
  - server: warehouse # tripline.yaml says where this is, and which enforcers guard it
    type: postgres
    host: localhost
    port: 5432
    database: postgres
    schema: public

schema:
  - name: flights
    physicalType: table
    quality:
      - type: custom
        engine: tripline
        # The producer reloads past days, so a day that has passed is read again for two more.
        implementation: { check: volume, timeColumn: departed_at, window: 1d, revisit: 2d }
    properties:
      - name: departed_at
        logicalType: timestamp
        required: true
      - name: origin
        description: The airport's IATA code.
        logicalType: string
        required: true
        quality:
          - metric: invalidValues
            arguments:
              validValues: [LAX]
            mustBe: 0
      - name: destination
        description: The airport's IATA code.
        logicalType: string
        required: true
        logicalTypeOptions:
          pattern: ^[A-Z]{3}$
      - name: delay
        description: Minutes behind schedule; negative when early.
        logicalType: integer
        required: true
        logicalTypeOptions:
          minimum: -180
          maximum: 1440
      - name: distance
        description: Miles between the two airports.
        logicalType: integer
        required: true
        logicalTypeOptions:
          minimum: 1
        quality:
          - type: custom
            engine: tripline
            implementation: { check: distribution, timeColumn: departed_at, window: 1d, revisit: 2d }

slaProperties:
  - property: latency # longer than the lull between the last flight of a night and the first of the morning
    value: 12
    unit: h
    element: flights.departed_at

customProperties:
  - property: tripline
    value:
      schedule: '*/5 * * * * *' # every five seconds, so that the demo moves along
      onBreach: hide # readers keep the good rows, unless more than 1% are bad
