# An external flow whose agent, in the practice shop, speaks OpenAI's Responses.
format: 1
flow:
  name: Parcel bot
  external:
    protocol: responses
    url: SHOP/v1
    lists_calls: true
    handoff_tool: transfer_to_human
  connectors:
    - {name: track_parcel, description: Says where an order's parcel is.}
evaluations:
  - name: Tracking over Responses
    simulations:
      - title: Asks for the number, then tracks the parcel
        says: ["Where is my parcel?", It is order B-2002.]
        checks:
          - {connector: track_parcel, arguments: {order_id: B-2002}, times: 1}
          - contains: two days
      - title: Promises no date for a parcel that has not left
        says: ["When will order B-2001 arrive?"]
        checks:
          - contains: No parcel has left
      - title: Hands off when asked
        says: [I want to talk to a person.]
        handoff: team
