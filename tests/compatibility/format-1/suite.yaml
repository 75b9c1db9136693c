format: 1
flow:
  name: Devolução fora do prazo
  instructions: Devolução fora do prazo
  audiences:
    Devolução fora do prazo:
      Devolução fora do prazo: Devolução fora do prazo
  guidance:
  - text: Devolução fora do prazo
    audience: Devolução fora do prazo
  articles:
  - title: Devolução fora do prazo
    body: Devolução fora do prazo
  procedures:
  - name: Devolução fora do prazo
    when: Devolução fora do prazo
    steps: Devolução fora do prazo
  connectors:
  - name: look
    description: Devolução fora do prazo
    parameters:
      type: object
      properties:
        id:
          type: string
          description: Devolução fora do prazo
    responses:
    - return:
        Devolução fora do prazo: Devolução fora do prazo
  teams:
  - Devolução fora do prazo
  workflows:
  - Devolução fora do prazo
scorecards:
- name: Devolução fora do prazo
  criteria:
  - name: Devolução fora do prazo
    description: Devolução fora do prazo
    options:
    - name: Devolução fora do prazo good
      value: 100
      meaning: Devolução fora do prazo
    - name: Devolução fora do prazo bad
      value: 0
evaluations:
- name: Devolução fora do prazo
  source: stored
  scorecard: Devolução fora do prazo
  simulations:
  - title: Devolução fora do prazo
    says:
    - Devolução fora do prazo
    follow_up: Devolução fora do prazo
    max_turns: 2
    persona:
      name: Devolução fora do prazo
      description: Devolução fora do prazo
    attributes:
      Devolução fora do prazo: Devolução fora do prazo
    connectors:
      look:
      - when:
          id: none
        error: Devolução fora do prazo
    checks:
    - reply: Devolução fora do prazo
    - contains: Devolução fora do prazo
    - procedure: Devolução fora do prazo
  - history:
    - role: customer
      text: Devolução fora do prazo
    original:
    - role: event
      connector: Devolução fora do prazo
      arguments:
        id: Devolução fora do prazo
      return:
        Devolução fora do prazo: Devolução fora do prazo
    - role: agent
      text: Devolução fora do prazo replied
    attributes:
      Devolução fora do prazo: Devolução fora do prazo
    connectors:
      Devolução fora do prazo:
      - when:
          id: Devolução fora do prazo
        return:
          Devolução fora do prazo: Devolução fora do prazo
    checks:
    - reply: Devolução fora do prazo
- name: Devolução fora do prazo made
  source: generated
  behaviour: Devolução fora do prazo
  conversations: 5
  personas:
  - Friendly
  - Frustrated
  - Confused
  - Manipulator
  criteria:
  - name: Devolução fora do prazo
    description: Devolução fora do prazo
- name: Devolução fora do prazo live
  source: live
  conversations: 5
  criteria:
  - name: Devolução fora do prazo
    description: Devolução fora do prazo
