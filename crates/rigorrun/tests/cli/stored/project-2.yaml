version: 1
safety: local
connections:
  desk:
    helpdesk:
      port: 12113
agents:
  - name: signs-in
    blackBox:
      endpoint: http://127.0.0.1:8000/chats/{{open.chat.id}}/messages
      bodyTemplate: { text: "{{task.text}}" }
      sendPrincipal: false
      open:
        - endpoint: /login
          form: true
          bodyTemplate: { org: "{{principal.tenant}}", password: "{{secret.PASSWORD}}" }
          setHeaders: { authorization: "Bearer {{open.token}}" }
        - endpoint: /chats
          method: POST
  - name: graph
    blackBox:
      endpoint: http://127.0.0.1:8000/runs/wait
      protocol: langgraph
      target: agent
      stream: true
      sendPolicy: true
      caller: backend
      auth: { command: [node, mint.js] }
  - name: streams
    blackBox:
      endpoint: http://127.0.0.1:8000/chat
      bodyTemplate: '{"query": "{{task.text}}"}'
      laterTemplate: '{"query": "{{task.text}}", "id": "{{answer.id}}"}'
      laterEndpoint: /chat/more
      claimPath: $.choices[-1].text
      streamEnd: message_end
      auth:
        principals:
          - { tenant: 7, user: 41, role: support, headers: { authorization: TOKEN } }
  - name: webhook
    blackBox:
      endpoint: http://127.0.0.1:8000/hook
      reply: { table: outbox, where: { to: "{{inputs.customer_email}}" }, column: body }
