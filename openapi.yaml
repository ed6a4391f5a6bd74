openapi: 3.0.3
info:
  title: Point shop
  version: "1"
  license: { name: MIT }
  description: |
    Members exchange points for products.

    Every POST under /v1 needs an Idempotency-Key. Resend with the same key until you get a success or a refusal.
    A refusal is a final 4xx response, such as out_of_stock. The shop stores both kinds of response, and a resend gets
    the stored one with the header Idempotent-Replayed: true. The shop clears a stored response after 24 hours by default,
    but it never forgets the key. A later resend gets idempotency_key_expired, and nothing runs.

    Expect new fields, kinds, statuses and codes in responses. In a request, an unknown field or query
    parameter gets a 400. An id may also be an integer, and a whole number may also be written as 2.0 or "2".
    If a path does not support a method, the response is a 405 with an Allow header.
security:
  - bearer: []
tags:
  - { name: Member, description: Only members may use these routes. }
  - { name: Catalogue, description: Members and operators may use these routes. }
  - { name: Operator, description: These routes need a token with the role admin. }
  - { name: Service, description: These routes need no token. }
  - { name: Demo, description: These routes exist only with DEMO=true. }

paths:
  /v1/orders:
    post:
      operationId: placeOrder
      tags: [Member]
      summary: Place an order
      description: >-
        If several refusals apply, the client gets the first one in this list: duplicate_order, unknown_product,
        unknown_address, purchase_limit_reached, price_changed, insufficient_points, out_of_stock.
      parameters:
        - { $ref: "#/components/parameters/Key" }
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/NewOrder" }
      responses:
        "201":
          description: The order.
          headers:
            Idempotent-Replayed: { $ref: "#/components/headers/Replayed" }
            Location: { required: true, description: The order's path., schema: { type: string } }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Order" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "409": { $ref: "#/components/responses/Conflict" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Unprocessable" }
        "500": { $ref: "#/components/responses/InternalError" }
        "502": { $ref: "#/components/responses/Gateway" }
        "503": { $ref: "#/components/responses/Unavailable" }
        "504": { $ref: "#/components/responses/Gateway" }
    get:
      operationId: listOrders
      tags: [Member]
      summary: List your orders, newest first
      parameters:
        - { $ref: "#/components/parameters/Limit" }
        - { $ref: "#/components/parameters/Cursor" }
      responses:
        "200":
          description: A page of orders.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/OrderPage" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/orders/{order}:
    get:
      operationId: getOrder
      tags: [Member]
      summary: Read an order as it is now
      parameters:
        - { $ref: "#/components/parameters/Order" }
      responses:
        "200":
          description: The order.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Order" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/orders/{order}/cancel:
    post:
      operationId: cancelOrder
      tags: [Member]
      summary: Cancel an order; its points and stock return
      description: >-
        Send no body, or {}. If the order's status is not placed, the refusal is invalid_order_state.
      parameters:
        - { $ref: "#/components/parameters/Key" }
        - { $ref: "#/components/parameters/Order" }
      responses:
        "200":
          description: The cancelled order.
          headers:
            Idempotent-Replayed: { $ref: "#/components/headers/Replayed" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Order" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/Conflict" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Unprocessable" }
        "500": { $ref: "#/components/responses/InternalError" }
        "502": { $ref: "#/components/responses/Gateway" }
        "503": { $ref: "#/components/responses/Unavailable" }
        "504": { $ref: "#/components/responses/Gateway" }

  /v1/points:
    get:
      operationId: getBalance
      tags: [Member]
      summary: Read your balance
      responses:
        "200":
          description: The balance, which is 0 for a new member.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Balance" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/points/entries:
    get:
      operationId: listEntries
      tags: [Member]
      summary: List your statement, newest first
      parameters:
        - { $ref: "#/components/parameters/Limit" }
        - { $ref: "#/components/parameters/Cursor" }
      responses:
        "200":
          description: A page of entries.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/EntryPage" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/addresses:
    get:
      operationId: listAddresses
      tags: [Member]
      summary: List your addresses, by id
      parameters:
        - { $ref: "#/components/parameters/Limit" }
        - { $ref: "#/components/parameters/Cursor" }
      responses:
        "200":
          description: A page of addresses.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/AddressPage" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/addresses/{id}:
    put:
      operationId: putAddress
      tags: [Member]
      summary: Create or replace an address
      parameters:
        - { $ref: "#/components/parameters/IfMatch" }
        - { $ref: "#/components/parameters/IfNoneMatch" }
        - { $ref: "#/components/parameters/Id" }
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Label" }
      responses:
        "200":
          description: The earlier version was replaced.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Address" }
        "201":
          description: It did not exist before, and was created.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Address" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "412": { $ref: "#/components/responses/PreconditionFailed" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }
    delete:
      operationId: deleteAddress
      tags: [Member]
      summary: Delete an address; orders keep their copies
      parameters:
        - { $ref: "#/components/parameters/IfMatch" }
        - { $ref: "#/components/parameters/IfNoneMatch" }
        - { $ref: "#/components/parameters/Id" }
      responses:
        "204":
          description: The address was deleted.
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "412": { $ref: "#/components/responses/PreconditionFailed" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/products:
    get:
      operationId: listProducts
      tags: [Catalogue]
      summary: List products, by id; members see only active ones
      parameters:
        - { $ref: "#/components/parameters/Limit" }
        - { $ref: "#/components/parameters/Cursor" }
      responses:
        "200":
          description: A page of products.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/ProductPage" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/products/{id}:
    get:
      operationId: getProduct
      tags: [Catalogue]
      summary: Read a product; members see only an active one
      parameters:
        - { $ref: "#/components/parameters/Id" }
      responses:
        "200":
          description: The product.
          headers:
            ETag: { $ref: "#/components/headers/ETag" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Product" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "404": { $ref: "#/components/responses/NotFound" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/admin/products/{id}:
    put:
      operationId: putProduct
      tags: [Operator]
      summary: Create or replace a product
      parameters:
        - { $ref: "#/components/parameters/IfMatch" }
        - { $ref: "#/components/parameters/IfNoneMatch" }
        - { $ref: "#/components/parameters/Id" }
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/ProductTerms" }
      responses:
        "200":
          description: The earlier version was replaced.
          headers:
            ETag: { $ref: "#/components/headers/ETag" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Product" }
        "201":
          description: It did not exist before, and was created.
          headers:
            ETag: { $ref: "#/components/headers/ETag" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Product" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "412": { $ref: "#/components/responses/PreconditionFailed" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Unprocessable" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/admin/members/{member}/grants:
    post:
      operationId: grantPoints
      tags: [Operator]
      summary: Grant points for an earning event
      description: >-
        If the member already has a grant with this reference, the refusal is duplicate_grant.
      parameters:
        - { $ref: "#/components/parameters/Key" }
        - { $ref: "#/components/parameters/Member" }
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/NewGrant" }
      responses:
        "201":
          description: The entry.
          headers:
            Idempotent-Replayed: { $ref: "#/components/headers/Replayed" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Entry" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "409": { $ref: "#/components/responses/Conflict" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Unprocessable" }
        "500": { $ref: "#/components/responses/InternalError" }
        "502": { $ref: "#/components/responses/Gateway" }
        "503": { $ref: "#/components/responses/Unavailable" }
        "504": { $ref: "#/components/responses/Gateway" }

  /v1/admin/orders:
    get:
      operationId: listQueue
      tags: [Operator]
      summary: List every member's orders, newest first
      parameters:
        - { name: status, in: query, schema: { type: string, enum: [placed, shipped, pending, delivered, cancelled] } }
        - { name: reference, in: query, description: Find the order with this supplier reference. An empty value gets a 400., schema: { type: string } }
        - { name: since, in: query, description: "List orders placed at or after this RFC 3339 time, or this date in UTC. An empty value gets a 400.", schema: { type: string }, example: "2026-01-31" }
        - { name: until, in: query, description: List orders placed before this time or date. An empty value gets a 400., schema: { type: string }, example: "2026-02-01T00:00:00+09:00" }
        - { $ref: "#/components/parameters/Limit" }
        - { $ref: "#/components/parameters/Cursor" }
      responses:
        "200":
          description: A page of orders.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/OrderPage" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/admin/members/{member}/orders/{order}/ship:
    post:
      operationId: shipOrder
      tags: [Operator]
      summary: Ship an order
      description: >-
        Send no body, or {}. If the order's status is not placed, the refusal is invalid_order_state.
      parameters:
        - { $ref: "#/components/parameters/Key" }
        - { $ref: "#/components/parameters/Member" }
        - { $ref: "#/components/parameters/Order" }
      responses:
        "200":
          description: The shipped order.
          headers:
            Idempotent-Replayed: { $ref: "#/components/headers/Replayed" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Order" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/Conflict" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Unprocessable" }
        "500": { $ref: "#/components/responses/InternalError" }
        "502": { $ref: "#/components/responses/Gateway" }
        "503": { $ref: "#/components/responses/Unavailable" }
        "504": { $ref: "#/components/responses/Gateway" }

  /v1/admin/members/{member}/orders:
    get:
      operationId: listMemberOrders
      tags: [Operator]
      summary: List a member's orders, newest first, without voucher codes
      parameters:
        - { $ref: "#/components/parameters/Member" }
        - { $ref: "#/components/parameters/Limit" }
        - { $ref: "#/components/parameters/Cursor" }
      responses:
        "200":
          description: A page of orders.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/OrderPage" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/admin/members/{member}/orders/{order}:
    get:
      operationId: getMemberOrder
      tags: [Operator]
      summary: Read a member's order, without its voucher code
      parameters:
        - { $ref: "#/components/parameters/Member" }
        - { $ref: "#/components/parameters/Order" }
      responses:
        "200":
          description: The order.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Order" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/admin/members/{member}/orders/{order}/cancel:
    post:
      operationId: cancelMemberOrder
      tags: [Operator]
      summary: Cancel a placed order for its member
      parameters:
        - { $ref: "#/components/parameters/Key" }
        - { $ref: "#/components/parameters/Member" }
        - { $ref: "#/components/parameters/Order" }
      responses:
        "200":
          description: The cancelled order.
          headers:
            Idempotent-Replayed: { $ref: "#/components/headers/Replayed" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Order" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/Conflict" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Unprocessable" }
        "500": { $ref: "#/components/responses/InternalError" }
        "502": { $ref: "#/components/responses/Gateway" }
        "503": { $ref: "#/components/responses/Unavailable" }
        "504": { $ref: "#/components/responses/Gateway" }

  /v1/admin/members/{member}/orders/{order}/settle:
    post:
      operationId: settleOrder
      tags: [Operator]
      summary: End a pending voucher order with what the supplier has confirmed
      description: >-
        The outcome issued delivers the order. The outcome not_issued cancels it, and its points and stock return.
        not_issued is allowed before the shop's first attempt, and after its last request for the voucher has ended.
        Between those times, the refusal is still_asking. If the order is not pending, the refusal is invalid_order_state.
        The shop trusts the operator. If not_issued is wrong, the shop pays for both the voucher and the refund.
      parameters:
        - { $ref: "#/components/parameters/Key" }
        - { $ref: "#/components/parameters/Member" }
        - { $ref: "#/components/parameters/Order" }
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Settlement" }
      responses:
        "200":
          description: The order, without its code.
          headers:
            Idempotent-Replayed: { $ref: "#/components/headers/Replayed" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Order" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/Conflict" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Unprocessable" }
        "500": { $ref: "#/components/responses/InternalError" }
        "502": { $ref: "#/components/responses/Gateway" }
        "503": { $ref: "#/components/responses/Unavailable" }
        "504": { $ref: "#/components/responses/Gateway" }

  /v1/admin/members/{member}/points:
    get:
      operationId: getMemberBalance
      tags: [Operator]
      summary: Read a member's balance
      parameters:
        - { $ref: "#/components/parameters/Member" }
      responses:
        "200":
          description: The balance.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Balance" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/admin/members/{member}/points/entries:
    get:
      operationId: listMemberEntries
      tags: [Operator]
      summary: List a member's statement, newest first
      parameters:
        - { $ref: "#/components/parameters/Member" }
        - { $ref: "#/components/parameters/Limit" }
        - { $ref: "#/components/parameters/Cursor" }
      responses:
        "200":
          description: A page of entries.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/EntryPage" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/admin/members/{member}/grants/{reference}/reverse:
    post:
      operationId: reverseGrant
      tags: [Operator]
      summary: Take a grant back, once
      parameters:
        - { $ref: "#/components/parameters/Key" }
        - { $ref: "#/components/parameters/Member" }
        - { name: reference, in: path, required: true, schema: { type: string } }
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                amount: { type: integer, nullable: true, minimum: 1, description: "The points to take back. The default and the maximum are the amount of the grant." }
      responses:
        "201":
          description: The entry, of kind reversal.
          headers:
            Idempotent-Replayed: { $ref: "#/components/headers/Replayed" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Entry" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/Conflict" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Unprocessable" }
        "500": { $ref: "#/components/responses/InternalError" }
        "502": { $ref: "#/components/responses/Gateway" }
        "503": { $ref: "#/components/responses/Unavailable" }
        "504": { $ref: "#/components/responses/Gateway" }

  /v1/admin/members/{member}/keys/{key}:
    get:
      operationId: getMemberKey
      tags: [Operator]
      summary: Read the response stored under a member's key; a key that is unused or still running gets a 404
      parameters:
        - { $ref: "#/components/parameters/Member" }
        - { name: key, in: path, required: true, schema: { type: string } }
      responses:
        "200":
          description: "The stored response. After it has been cleared, only its status and location remain."
          content:
            application/json:
              schema: { $ref: "#/components/schemas/StoredAnswer" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /healthz:
    get:
      operationId: alive
      tags: [Service]
      summary: Check that the process is alive
      security: []
      responses:
        "200":
          description: The process is alive.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Health" }

  /readyz:
    get:
      operationId: ready
      tags: [Service]
      summary: Check that the database takes writes
      security: []
      responses:
        "200":
          description: The database takes writes.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Health" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /openapi.yaml:
    get:
      operationId: getSpec
      tags: [Service]
      summary: Read this document
      security: []
      responses:
        "200":
          description: The document.
          content:
            application/yaml:
              schema: { type: object }

  /problems/{code}:
    get:
      operationId: explainCode
      tags: [Service]
      summary: Read what a problem code means
      security: []
      parameters:
        - { name: code, in: path, required: true, schema: { type: string } }
      responses:
        "200":
          description: The meaning.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Code" }
        "404": { $ref: "#/components/responses/NotFound" }

  /demo/supplier:
    get:
      operationId: getSupplier
      tags: [Demo]
      summary: Show the failure that the demo's supplier is set to, and its records of your latest 30 voucher orders
      responses:
        "200":
          description: Each server keeps its latest 2,000 calls in memory. With a real supplier, there is nothing to show.
          content:
            application/json:
              schema:
                type: object
                required: [orders]
                properties:
                  mishap: { type: string }
                  orders:
                    type: object
                    description: The keys are order ids.
                    additionalProperties:
                      type: object
                      required: [calls, vouchers]
                      properties:
                        calls: { type: array, items: { type: object, required: [label, result] } }
                        vouchers: { type: integer, description: The number of vouchers that the supplier issued. }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }
    put:
      operationId: setSupplierMishap
      tags: [Demo]
      summary: Make the demo's supplier fail for everybody, until this is set again
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema: &mishap
              type: object
              required: [mishap]
              properties:
                mishap:
                  type: string
                  enum: [none, lose_answer, refuse, down, late, silent]
                  description: With silent, only a void reaches the supplier, and the order's retry period is cut to a few seconds.
      responses:
        "200":
          description: The setting.
          content:
            application/json:
              schema: *mishap
        "400": { $ref: "#/components/responses/BadRequest" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }

  /demo/keys/{key}:
    delete:
      operationId: expireKey
      tags: [Demo]
      summary: Clear the stored response of one of your keys, as if a day had passed
      parameters:
        - { name: key, in: path, required: true, schema: { type: string } }
      responses:
        "204":
          description: The response is cleared, or the key was never used.
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /demo/traces/{name}:
    get:
      operationId: getTrace
      tags: [Demo]
      summary: Show the statements behind your requests
      description: >-
        A keyed request with the header Demo-Trace: NAME.COPY, such as order-1.2, adds its statements to the
        caller's trace of that name. Each server keeps its latest 500 traces in memory, with 250 steps of each.
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
      responses:
        "200":
          description: The statements, and the committed rows of their keys.
          content:
            application/json:
              schema:
                type: object
                required: [steps, keys]
                properties:
                  steps: { $ref: "#/components/schemas/Steps" }
                  keys: { type: array, items: { type: object, required: [caller, key, state, expired] } }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "404": { $ref: "#/components/responses/NotFound" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /demo/designs/{design}/orders:
    post:
      operationId: placeOrderInDesign
      tags: [Demo]
      summary: Place an order under one of the comparison's designs
      description: >-
        This works like POST /v1/orders, but it has the design's real weakness. Only business_key and both read checkout_id.
        The designs none and business_key ignore the key. Only key and both sell vouchers.
      parameters:
        - name: design
          in: path
          required: true
          schema: { type: string, enum: [none, key, business_key, lookup_then_save, processing_first, both] }
        - { $ref: "#/components/parameters/Key" }
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/NewOrder" }
      responses:
        "201":
          description: The order.
          headers:
            Idempotent-Replayed: { $ref: "#/components/headers/Replayed" }
            Location: { required: true, description: The order's path., schema: { type: string } }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Order" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/Conflict" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Unprocessable" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /demo/comparison/vouchers:
    post:
      operationId: runVoucherComparison
      tags: [Demo]
      summary: Run four failures of the supplier against four ways to call it
      description: "With Accept: application/x-ndjson, each row comes on a line of its own as soon as it is done."
      security: []
      responses:
        "200":
          description: The table.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/VoucherComparison" }
            application/x-ndjson: {}
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /demo/comparison:
    post:
      operationId: runComparison
      tags: [Demo]
      summary: Run thirteen failures against six designs
      description: >-
        With Accept: application/x-ndjson, each row comes on a line of its own as soon as it is done,
        and each cell has two more fields: exchanges holds its requests and responses, and keys holds the rows of its keys.
      security: []
      responses:
        "200":
          description: The table.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Comparison" }
            application/x-ndjson: {}
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "500": { $ref: "#/components/responses/InternalError" }
        "503": { $ref: "#/components/responses/Unavailable" }

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      bearerFormat: JWT
      description: The token is signed with HS256, HS384 or HS512. It needs exp, an aud of pointshop, and the member id as sub. An operator's token has the role admin.

  parameters:
    Key:
      name: Idempotency-Key
      in: header
      required: true
      description: >-
        A key has 1 to 255 printable ASCII characters, with or without double quotes around it. Make one when the member confirms, and send
        it with every attempt. Each caller has its own keys. The shop never forgets a key, and keeps its response for 24 hours by default.
      schema: { type: string, minLength: 1 }
    Id: { name: id, in: path, required: true, schema: { $ref: "#/components/schemas/Id" } }
    Member: { name: member, in: path, required: true, schema: { $ref: "#/components/schemas/MemberId" } }
    Order:
      name: order
      in: path
      required: true
      description: An order's id, or "checkout:" followed by its checkout id.
      schema: { type: string }
    Limit: { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 100, default: 20 } }
    IfMatch:
      name: If-Match
      in: header
      description: >-
        Send the ETag that you read, without any W/ that a proxy added. Or send * to mean "only if it exists".
        An address has no ETag. Without this header the last PUT wins.
      schema: { type: string }
    IfNoneMatch: { name: If-None-Match, in: header, description: 'Send * to mean "only if it does not exist yet".', schema: { type: string } }
    Cursor: { name: cursor, in: query, description: The next_cursor of the previous page., schema: { type: string } }

  headers:
    ETag: { required: true, description: This identifies the current version of the fields that a PUT sets. A sale does not change it. It never returns to an earlier value., schema: { type: string } }
    Replayed:
      description: This header is present if the response was stored by an earlier request with the same key.
      schema: { type: string, enum: ["true"] }

  responses:
    PreconditionFailed:
      description: The code is precondition_failed. If-Match or If-None-Match does not allow the change, and nothing was written.
      content:
        application/problem+json:
          schema: { $ref: "#/components/schemas/Problem" }
    BadRequest:
      description: >-
        The code is invalid_request. A POST can also get idempotency_key_missing or idempotency_key_invalid. The key stays unused.
      content:
        application/problem+json:
          schema: { $ref: "#/components/schemas/Problem" }
    Unauthenticated:
      description: >-
        The code is unauthenticated. Sign in, and resend with the same key.
      headers:
        WWW-Authenticate: { required: true, schema: { type: string } }
      content:
        application/problem+json:
          schema: { $ref: "#/components/schemas/Problem" }
    Forbidden:
      description: >-
        The code is forbidden, because the route is for the other role. Under /demo, a write from a site that is not in CORS_ORIGINS also gets it.
      content:
        application/problem+json:
          schema: { $ref: "#/components/schemas/Problem" }
    NotFound:
      description: >-
        The code is not_found. Another member's order or address looks the same as a missing one.
      content:
        application/problem+json:
          schema: { $ref: "#/components/schemas/Problem" }
    Conflict:
      description: >-
        If the code is request_in_progress, resend with the same key. The other codes are stored refusals: duplicate_order,
        purchase_limit_reached, duplicate_grant, duplicate_reversal, invalid_order_state, still_asking.
      headers:
        Retry-After: { description: Seconds to wait before resending., schema: { type: integer } }
        Idempotent-Replayed: { $ref: "#/components/headers/Replayed" }
      content:
        application/problem+json:
          schema: { $ref: "#/components/schemas/Problem" }
    TooLarge:
      description: >-
        The code is body_too_large. The limit is 64 KiB.
      content:
        application/problem+json:
          schema: { $ref: "#/components/schemas/Problem" }
    Unprocessable:
      description: >-
        These codes are not stored: idempotency_key_reused, idempotency_key_expired, supply_below_sold, voucher_sku_fixed, no_supplier.
        These are stored refusals: unknown_product, unknown_address, out_of_stock, price_changed, insufficient_points.
      headers:
        Idempotent-Replayed: { $ref: "#/components/headers/Replayed" }
      content:
        application/problem+json:
          schema: { $ref: "#/components/schemas/Problem" }
    InternalError:
      description: >-
        The code is internal_error. The outcome is unknown, so resend with the same key.
      headers:
        Retry-After: { required: true, description: Seconds to wait before resending., schema: { type: integer } }
      content:
        application/problem+json:
          schema: { $ref: "#/components/schemas/Problem" }
    Unavailable:
      description: >-
        The code is unavailable. The outcome is unknown, so resend with the same key.
      headers:
        Retry-After: { required: true, description: Seconds to wait before resending., schema: { type: integer } }
      content:
        application/problem+json:
          schema: { $ref: "#/components/schemas/Problem" }
    Gateway:
      description: This comes from a proxy or from Demo-Mishap, and not from the shop. The outcome is unknown, so resend with the same key.

  schemas:
    Id: { type: string, pattern: &id "^[A-Za-z0-9_+@|:='~#-][A-Za-z0-9_+@|:='~#.-]*$", maxLength: 64 }
    MemberId: { type: string, pattern: "^[A-Za-z0-9_+@|:='~#/-][A-Za-z0-9_+@|:='~#/.-]*$", maxLength: 128 }
    OptionalId: { type: string, pattern: *id, maxLength: 64, nullable: true }
    Amount: { type: integer, format: int64, minimum: 1, maximum: 1000000000 }
    Text: { type: string, minLength: 1, maxLength: 200, description: "Text in any language. It must not be blank. It must not have line breaks, control characters, or characters that change the direction of text." }
    NextCursor: { type: string, nullable: true, description: Null on the last page. }

    NewOrder:
      type: object
      additionalProperties: false
      required: [product_id, quantity]
      properties:
        product_id: { $ref: "#/components/schemas/Id" }
        quantity: { type: integer, minimum: 1, maximum: 100, description: It must be 1 for a voucher. }
        address_id:
          description: Required, unless the product is a voucher.
          type: string
          nullable: true
          allOf: [{ $ref: "#/components/schemas/OptionalId" }]
        checkout_id:
          description: The cart or order sheet that is being paid. A member can pay each one only once.
          type: string
          nullable: true
          allOf: [{ $ref: "#/components/schemas/OptionalId" }]
        expected_unit_price:
          description: The price that the member saw. If it has changed, the order is refused.
          type: integer
          format: int64
          nullable: true
          minimum: 1
          maximum: 1000000000
      example: { product_id: tumbler, quantity: 1, address_id: home }
    Order:
      type: object
      required: [id, member_id, checkout_id, product_id, product_name, unit_price, quantity, total, status, ship_to, created_at]
      properties:
        id: { type: string, description: Do not rely on the format of this id. }
        member_id: { $ref: "#/components/schemas/MemberId" }
        checkout_id: { type: string, nullable: true }
        product_id: { $ref: "#/components/schemas/Id" }
        product_name: { $ref: "#/components/schemas/Text" }
        unit_price: { $ref: "#/components/schemas/Amount" }
        quantity: { type: integer }
        total: { type: integer, format: int64 }
        status: { type: string, description: "A parcel is placed, then shipped or cancelled. A voucher is pending, then delivered or cancelled." }
        cancel_reason: { type: string, nullable: true, description: "member, operator, supplier_refused or supplier_unavailable." }
        ship_to:
          description: Null for a voucher.
          type: object
          nullable: true
          allOf: [{ $ref: "#/components/schemas/Label" }]
        voucher:
          description: Only a delivered order has this field, and only its member sees it.
          type: object
          required: [code]
          properties:
            code: { type: string, description: It may have several lines. }
        supplier:
          description: Only a voucher order has this field, and only operators see it.
          type: object
          required: [reference, asking_until, last_answer, settled_by, note]
          properties:
            reference: { type: string }
            asking_until: { type: string, format: date-time, nullable: true, description: The shop stops asking for the voucher at this time. It is null before the first attempt. }
            last_answer: { type: string, nullable: true, description: "The status and the reason of the supplier's last response. It is meant for people, so do not parse it.", example: "issue: 400 unknown SKU; void: 404" }
            settled_by: { type: string, nullable: true, description: The operator who settled the order. }
            note: { type: string, nullable: true, description: That operator's note. }
        created_at: { type: string, format: date-time }
    Settlement:
      type: object
      additionalProperties: false
      required: [outcome, note]
      properties:
        outcome: { type: string, enum: [issued, not_issued] }
        code: { type: string, nullable: true, maxLength: 200, description: "Send it only with issued, which requires it. It must not have invisible characters. No response to an operator shows it." }
        note: { description: What the supplier confirmed., allOf: [{ $ref: "#/components/schemas/Text" }] }
      example: { outcome: not_issued, note: "The supplier has no such reference; its ticket 42" }
    OrderPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Order" } }
        next_cursor: { $ref: "#/components/schemas/NextCursor" }

    NewGrant:
      type: object
      additionalProperties: false
      required: [reference, amount]
      properties:
        reference: { $ref: "#/components/schemas/Id" }
        amount: { $ref: "#/components/schemas/Amount" }
    Balance:
      type: object
      required: [member_id, balance]
      properties:
        member_id: { $ref: "#/components/schemas/MemberId" }
        balance: { type: integer, format: int64, minimum: 0 }
    Entry:
      type: object
      required: [id, kind, amount, balance_after, created_at]
      properties:
        id: { type: string, description: Do not rely on the format of this id. }
        kind: { type: string, description: "grant, reversal, debit or refund." }
        amount: { type: integer, format: int64, description: Negative for a debit or a reversal. }
        balance_after: { type: integer, format: int64, minimum: 0 }
        reference: { type: string, description: Only a grant or a reversal has this field. }
        order_id: { type: string, description: Only a debit or a refund has this field. }
        actor: { type: string, description: The operator who caused it. Only operators see this. }
        created_at: { type: string, format: date-time }
    EntryPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Entry" } }
        next_cursor: { $ref: "#/components/schemas/NextCursor" }

    StoredAnswer:
      type: object
      required: [key, status, location, expired, body, expires_at]
      properties:
        key: { type: string }
        status: { type: integer }
        location: { type: string, nullable: true, description: "The response's Location, if it had one." }
        expired: { type: boolean, description: True once the response is cleared. The key stays used. }
        body: { type: object, nullable: true, description: An order or a problem. Null once the response is cleared. }
        expires_at: { type: string, format: date-time, nullable: true, description: Null once the response is cleared. }

    ProductTerms:
      type: object
      required: [name, price, supply, once_per_member, active]
      properties:
        name: { $ref: "#/components/schemas/Text" }
        price: { $ref: "#/components/schemas/Amount" }
        supply: { type: integer, minimum: 0, maximum: 1000000000, description: "The number of units ever offered, including those sold." }
        once_per_member: { type: boolean }
        active: { type: boolean }
        voucher_sku:
          description: The supplier's name for a voucher. It is set when the product is made, and never changes.
          type: string
          nullable: true
          allOf: [{ $ref: "#/components/schemas/OptionalId" }]
    Product:
      allOf:
        - { $ref: "#/components/schemas/ProductTerms" }
        - type: object
          required: [id, stock]
          properties:
            id: { $ref: "#/components/schemas/Id" }
            stock: { type: integer, minimum: 0, description: The supply minus the units sold. }
    ProductPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Product" } }
        next_cursor: { $ref: "#/components/schemas/NextCursor" }

    Label:
      type: object
      required: [recipient, phone, line1, postal_code]
      properties:
        recipient: { $ref: "#/components/schemas/Text" }
        phone: { $ref: "#/components/schemas/Text" }
        line1: { $ref: "#/components/schemas/Text" }
        line2: { type: string, nullable: true, maxLength: 200 }
        postal_code: { $ref: "#/components/schemas/Text" }
    Address:
      allOf:
        - { $ref: "#/components/schemas/Label" }
        - type: object
          required: [id]
          properties:
            id: { $ref: "#/components/schemas/Id" }
    AddressPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Address" } }
        next_cursor: { $ref: "#/components/schemas/NextCursor" }

    Problem:
      type: object
      description: An error in the format of RFC 9457. A program should read code and retryable. The title and the detail are for people.
      required: [type, title, status, code, detail, retryable]
      properties:
        type: { type: string, pattern: "^(/problems/[a-z_]+|about:blank)$" }
        title: { type: string }
        status: { type: integer }
        code: { type: string }
        detail: { type: string }
        retryable: { type: boolean, description: True if the same request should be resent unchanged. }
        errors:
          type: array
          description: This comes with invalid_request.
          maxItems: 20
          items:
            type: object
            required: [field, detail]
            properties:
              field: { type: string }
              detail: { type: string }
        first_status: { type: integer, description: "With idempotency_key_expired: the status of the first response." }
        first_location: { type: string, description: "With idempotency_key_expired: the first response's Location, if it had one." }
        order_id: { type: string, description: "The earlier order. It comes with duplicate_order, and with purchase_limit_reached if there is such an order." }
        order_status: { type: string, description: "This comes with order_id, and with invalid_order_state." }
        entry_id: { type: string, description: The earlier entry. It comes with duplicate_grant and duplicate_reversal. }
        amount: { type: integer, format: int64, description: "With duplicate_grant: the amount granted then." }
        unit_price: { type: integer, format: int64, description: "With price_changed: the price now." }
        balance: { type: integer, format: int64, description: This comes with insufficient_points. }
        required: { type: integer, format: int64, description: This comes with insufficient_points. }
    Code:
      type: object
      required: [code, status, title, advice, retryable, stored]
      properties:
        code: { type: string }
        status: { type: integer }
        title: { type: string }
        advice: { type: string }
        retryable: { type: boolean }
        stored: { type: boolean, description: True if the response is kept under the key and replayed. }
    Health:
      type: object
      required: [status]
      properties:
        status: { type: string }

    Steps:
      type: array
      description: The statements that were really sent, in time order, without their arguments.
      items:
        type: object
        required: [copy, label, sql]
        properties:
          copy: { type: integer, description: "Which copy of the request, from 1. Another connection is 0." }
          label: { type: string }
          sql: { type: string, description: "Empty for an event, such as a crash." }
          result: { type: string }

    VoucherComparison:
      type: object
      required: [rows]
      properties:
        rows:
          type: array
          items:
            type: object
            required: [mishap, story, staged, cells]
            properties:
              cells:
                type: object
                description: "The keys are the designs: call_in_transaction, new_reference, refund_on_timeout or ours."
                additionalProperties:
                  type: object
                  required: [vouchers, points_spent, verdict, why, copies, steps]
                  properties:
                    vouchers: { type: integer, description: The number of vouchers that the supplier issued. }
                    points_spent: { type: integer, description: The points debited minus any refund. }
                    verdict: { type: string, enum: [right, wrong] }
                    why: { type: string }
                    copies: { type: array, description: The name of each copy., items: { type: string } }
                    steps: { $ref: "#/components/schemas/Steps" }

    Comparison:
      type: object
      required: [rows]
      properties:
        rows:
          type: array
          items:
            type: object
            required: [mishap, story, staged, wanted_orders, cells]
            properties:
              mishap: { type: string }
              story: { type: string }
              staged: { type: string, description: How the demo causes the failure. }
              wanted_orders: { type: integer }
              cells:
                type: object
                description: "The keys are the designs: none, key, business_key, lookup_then_save, processing_first or both."
                additionalProperties:
                  type: object
                  required: [orders, points_spent, told, verdict, why, steps]
                  properties:
                    orders: { type: integer }
                    points_spent: { type: integer }
                    told: { type: string, description: The last response that the client got. }
                    verdict: { type: string, enum: [right, safe, wrong] }
                    lie: { type: string, description: "How a response misled the client, if one did." }
                    why: { type: string, description: One sentence on why it ended as it did. }
                    steps: { $ref: "#/components/schemas/Steps" }
