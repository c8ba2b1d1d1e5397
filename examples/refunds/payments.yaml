openapi: 3.1.0
info: {title: Payments, version: "1"}
paths:
  /payments/{payment}/refunds:
    post:
      operationId: refund
      summary: Give back all or a part of a payment.
      parameters: [{name: payment, in: path, required: true, schema: {type: string}}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [amount], properties: {amount: {type: number, exclusiveMinimum: 0}}}
      responses:
        204: {description: Refunded}
