# The events that the shop sends. Its customers choose among them in the portal.
eventTypes:
  - eventType: order.paid
    description: An order was paid.
    group: Orders
    schema:
      type: object
      required: [orderId, cents]
    example: {orderId: 1, cents: 1999}
