# Whole jobs.

- name: task/invoice-chasing
  task: >-
    Send one reminder per customer listing their overdue invoices. Use the final template after two earlier reminders
    and leave debts under 50 alone.
  plan: |
    plan {
      @title "Chase late invoices"
      @params "as_of"

      step id="load" desc="Find overdue invoices" {
        csv read path="invoices.csv" -> rows
        return late=[r for r in rows if r.status != "paid" and r.due < as_of]
      }
      step id="chase" desc="One mail per customer" {
        list group items=load.late by="email" -> by_customer
        set chased = {}
        set too_small = []
        each email in keys(by_customer) {
          set invoices = by_customer[email]
          set owed = round(sum([i.amount for i in invoices]), 2)
          if owed < 50 {
            set too_small += [email]
            continue
          }
          set tone = "final" if max([i.reminders ?? 0 for i in invoices]) >= 2 else "friendly"
          string join arr=[i.id for i in invoices] sep=", " -> ids
          mail send to=email template=tone
            subject="Overdue: ${ids} (${owed} EUR)" -> receipt
          set chased[email] = {owed: owed, tone: tone, mail: receipt.id}
        }
        return customers=len(chased) total=round(sum([c.owed for c in values(chased)]), 2)
      }
    }
  params: {as_of: '2026-03-15'}
  files:
    invoices.csv: |
      id,email,amount,due,status,reminders
      INV-101,ap@alder.example.com,1200.50,2026-02-01,open,2
      INV-102,ap@birch.example.com,80,2026-02-20,paid,0
      INV-103,ap@alder.example.com,99.99,2026-03-01,open,
      INV-104,ap@cedar.example.com,430,2026-03-10,open,0
      INV-105,ap@birch.example.com,15.20,2026-03-14,open,1
      INV-106,ap@dune.example.com,760,2026-03-15,open,0
  tools:
    mail:
      description: Send a templated email.
      input_schema:
        type: object
        properties:
          op: {type: string, enum: [send]}
          to: {type: string}
          template: {type: string, enum: [friendly, final]}
          subject: {type: string}
        required: [op, to, template, subject]
        additionalProperties: false
      output_schema: {type: object, properties: {id: {type: string}}, required: [id], additionalProperties: false}
      replies:
        - when:
            op: send
            to: ap@alder.example.com
            template: final
            subject: 'Overdue: INV-101, INV-103 (1300.49 EUR)'
          returns: {id: m-alder}
        - when: {op: send, to: ap@cedar.example.com, template: friendly, subject: 'Overdue: INV-104 (430 EUR)'}
          returns: {id: m-cedar}
  expect:
    status: completed
    values:
      chased:
        ap@alder.example.com: {owed: 1300.49, tone: final, mail: m-alder}
        ap@cedar.example.com: {owed: 430, tone: friendly, mail: m-cedar}
      too_small: [ap@birch.example.com]
      chase.customers: 2
      chase.total: 1730.49
    calls: {mail: 2}

- name: task/paginated-api-sync
  task: >-
    Copy every real order from a cursor-paginated, rate-limited API into the warehouse. Pages overlap, so write each
    order once, then save a checkpoint.
  plan: |
    @title "Sync orders"
    set cursor = null
    set seen = []
    set pages = 0
    set written = 0
    while true {
      step id="fetch" onError="retry=3" backoff=2 {
        shop orders cursor=cursor limit=3 -> page
      }
      set pages += 1
      set fresh = [o for o in page.items if o.id not in seen and o.state != "test"]
      if len(fresh) > 0 {
        warehouse upsert table="orders" rows=fresh -> res
        set written += res.written
        set seen += [o.id for o in fresh]
      }
      if page.next NOT_EXISTS { break }
      set cursor = page.next
    }
    file write path="state/checkpoint.json" data=str({last: seen[-1], written: written})
  tools:
    shop:
      description: Read one page of orders. Rate limited.
      input_schema:
        type: object
        properties: {op: {type: string, enum: [orders]}, cursor: {type: [string, 'null']}, limit: {type: integer}}
        required: [op, limit]
        additionalProperties: false
      replies:
        - {when: {cursor: p2}, raises: 429 too many requests, times: 2}
        - when: {cursor: p2}
          returns:
            items:
              - {id: o3, total: 30, state: paid}
              - {id: o4, total: 12.5, state: test}
              - {id: o5, total: 7.25, state: paid}
            next: p3
        - {when: {cursor: p3}, returns: {items: [{id: o6, total: 100, state: paid}], next: null}}
        - when: {}
          returns:
            items:
              - {id: o1, total: 19.9, state: paid}
              - {id: o2, total: 5, state: paid}
              - {id: o3, total: 30, state: paid}
            next: p2
    warehouse:
      description: Insert or update rows.
      input_schema:
        type: object
        properties:
          op: {type: string, enum: [upsert]}
          table: {type: string}
          rows: {type: array, items: {type: object}}
        required: [op, table, rows]
        additionalProperties: false
      replies:
        - when:
            op: upsert
            table: orders
            rows:
              - {id: o1, total: 19.9, state: paid}
              - {id: o2, total: 5, state: paid}
              - {id: o3, total: 30, state: paid}
          returns: {written: 3}
        - {when: {op: upsert, table: orders, rows: [{id: o5, total: 7.25, state: paid}]}, returns: {written: 1}}
        - {when: {op: upsert, table: orders, rows: [{id: o6, total: 100, state: paid}]}, returns: {written: 1}}
  expect:
    status: completed
    values: {seen: [o1, o2, o3, o5, o6], pages: 3, written: 5}
    calls: {shop: 5, warehouse: 3}
    files:
      state/checkpoint.json: |-
        {"last":"o6","written":5}

- name: task/support-ticket-routing
  task: >-
    Route each unassigned ticket to the first queue whose keywords it mentions, with high priority for gold customers
    and outages. Count tickets per queue.
  plan: |
    var [
      {queue: "billing", words: ["refund", "invoice", "charge"]},
      {queue: "identity", words: ["log in", "password"]},  // SSO team
      {queue: "engineering", words: ["crash", "error"]},
    ] -> rules

    step id="route" {
      inbox status=open -> tickets
      each t in tickets -> routed {
        if t.assignee EXISTS { continue }
        set haystack = lower(t.subject + " " + (t.body ?? ""))
        set queue = "general"
        each rule in rules {
          if len([w for w in rule.words if w in haystack]) > 0 {
            set queue = rule.queue
            break
          }
        }
        set priority = t.tier == "gold" || "outage" in haystack ? "high" : "normal"
        helpdesk assign ticket=t.id, queue=queue, priority=priority
        yield {id: t.id, queue: queue, priority: priority}
      }
    }
    step id="tally" {
      list count items=routed by=("queue") -> per_queue
    }
  tools:
    inbox:
      description: Open tickets.
      input_schema:
        type: object
        properties: {status: {type: string, enum: [open, closed]}}
        required: [status]
        additionalProperties: false
      read_only: true
      replies:
        - when: {status: open}
          returns:
            - {id: 1, subject: REFUND for double charge, body: Charged twice, tier: gold}
            - {id: 2, subject: Cannot log in, body: null}
            - {id: 3, subject: App crash, body: After the invoice screen, tier: free}
            - {id: 4, subject: Hello, body: 'Do you sell gift cards?'}
            - {id: 5, subject: 'Outage?', body: error 500 everywhere, tier: gold}
            - {id: 6, subject: Password reset, body: '', assignee: bo}
    helpdesk:
      description: Assign a ticket.
      input_schema:
        type: object
        properties:
          op: {type: string, enum: [assign]}
          ticket: {type: integer}
          queue: {type: string}
          priority: {type: string, enum: [normal, high]}
        required: [op, ticket, queue, priority]
        additionalProperties: false
      replies:
        - {when: {op: assign, ticket: 1, queue: billing, priority: high}, returns: {ok: true}}
        - {when: {op: assign, ticket: 2, queue: identity, priority: normal}, returns: {ok: true}}
        - {when: {op: assign, ticket: 3, queue: billing, priority: normal}, returns: {ok: true}}
        - {when: {op: assign, ticket: 4, queue: general, priority: normal}, returns: {ok: true}}
        - {when: {op: assign, ticket: 5, queue: engineering, priority: high}, returns: {ok: true}}
  expect:
    status: completed
    values:
      routed:
        - {id: 1, queue: billing, priority: high}
        - {id: 2, queue: identity, priority: normal}
        - {id: 3, queue: billing, priority: normal}
        - {id: 4, queue: general, priority: normal}
        - {id: 5, queue: engineering, priority: high}
      tally.per_queue: {billing: 2, identity: 1, general: 1, engineering: 1}
    calls: {helpdesk: 5}

- name: task/scrape-competitor-prices
  task: >-
    From a saved competitor page, list the in-stock products that are cheaper than ours and by what percentage.
  plan: |
    @params "our_prices"
    step id="scrape" {
      file read path="saved/catalog.html" -> page
      html select html=page selector="#catalog li.product" attr="data-sku" -> skus
      html select html=page selector="#catalog li.product" attr="data-name" -> names
      html select html=page selector="#catalog li.product" attr="data-price" -> prices
      html select html=page selector="li.product.sold-out" attr="data-sku" -> sold_out
    }
    step id="compare" {
      each (sku, i) in skus -> undercut {
        if sku in sold_out or sku not in our_prices { continue }
        string sub text=prices[i] pattern="[^\d.]" replace="" -> digits
        set theirs = number(digits)
        set ours = our_prices[sku]
        if theirs < ours {
          yield {sku: sku, name: names[i], theirs: theirs, pct: round(100 * (ours - theirs) / ours, 1)}
        }
      }
      return scanned=skus.length undercut
    }
  params: {our_prices: {K-1: 26, K-2: 45, K-3: 1299, K-4: 17}}
  files:
    saved/catalog.html: |
      <!doctype html><html><head><title>Fernhill Supply</title><script>var t='<li class="product" data-sku="FAKE" data-price="1">';</script></head><body>
      <ul id="catalog">
      <li class="product" data-sku="K-1" data-name="Salt &amp; Pepper Mill" data-price="$24.50">Mill
      <li class="product sold-out" data-sku="K-2" data-name="Skillet" data-price="$39.00">Skillet
      <!-- <li class="product" data-sku="OLD" data-name="Old" data-price="$2"> -->
      <li class='product' data-sku=K-3 data-name="Range Cooker" data-price="$1,149.00">Cooker
      <li class="product" data-sku="K-4" data-name="Caf&eacute; Press" data-price="$18.75">Press
      </ul></body></html>
  expect:
    status: completed
    values:
      compare.scanned: 4
      compare.undercut:
        - {sku: K-1, name: Salt & Pepper Mill, theirs: 24.5, pct: 5.8}
        - {sku: K-3, name: Range Cooker, theirs: 1149, pct: 11.5}

- name: task/travel-booking-compensation
  task: >-
    Book a flight with the first carrier that has seats, then a hotel. If the hotel fails twice, cancel the flight and
    tell the traveller the fee.
  plan: |
    plan {
      @params "trip"
      set tried = []
      each carrier in ["Skylark", "Northwind Air", "Petrel"] {
        set tried += [carrier]
        step id="fly" onError="continue" {
          flights book carrier=carrier to=trip.city -> ticket
          break
        }
      }
      if ticket NOT_EXISTS { fail "No carrier has seats to ${trip.city}" }

      step id="stay" onError="retry=1,jump=undo" backoff=5 {
        hotels book city=trip.city nights=trip.nights -> room
      }
      step id="confirm" {
        mail send to=trip.email subject="Booked ${ticket.ref} and ${room.ref}"
        set outcome = "booked"
        stop
      }
      step id="undo" desc="Give the flight back" {
        flights cancel ref=ticket.ref -> cancelled
        set fee = ticket.price - cancelled.refund
        mail send to=trip.email subject="Trip to ${trip.city} cancelled, fee ${fee}"
        set outcome = "rolled back"
        return fee sold_out="sold out" in stay.error.message
      }
    }
  params: {trip: {city: Lisbon, nights: 3, email: ana@example.com}}
  tools:
    flights:
      description: Book or cancel a flight.
      input_schema:
        type: object
        properties:
          op: {type: string, enum: [book, cancel]}
          carrier: {type: string}
          to: {type: string}
          ref: {type: string}
        required: [op]
        additionalProperties: false
      replies:
        - {when: {op: book, carrier: Skylark}, raises: no seats left}
        - {when: {op: book, carrier: Northwind Air, to: Lisbon}, returns: {ref: FL-9, price: 310}}
        - {when: {op: cancel, ref: FL-9}, returns: {refund: 285}}
    hotels:
      description: Book a hotel.
      input_schema:
        type: object
        properties: {op: {type: string, enum: [book]}, city: {type: string}, nights: {type: integer}}
        required: [op, city, nights]
        additionalProperties: false
      replies: [{when: {}, raises: hotel sold out}]
    mail:
      description: Send an email.
      input_schema:
        type: object
        properties: {op: {type: string, enum: [send]}, to: {type: string}, subject: {type: string}}
        required: [op, to, subject]
        additionalProperties: false
      replies:
        - {when: {op: send, to: ana@example.com, subject: 'Trip to Lisbon cancelled, fee 25'}, returns: {ok: true}}
  expect:
    status: completed
    values:
      tried: [Skylark, Northwind Air]
      ticket.ref: FL-9
      outcome: rolled back
      undo: {fee: 25, sold_out: true}
      stay.error.module: hotels
    calls: {flights: 3, hotels: 2, mail: 1}

- name: task/meeting-scheduling
  task: >-
    Find the first two-hour weekday slot between 9 and 17 in the coming week when everyone is free, and book it.
  plan: |
    @params "people,first_day,first_weekday,hours"
    step id="search" {
      each offset in range(7) {
        if (first_weekday + offset) % 7 >= 5 { continue }  # Monday is 0; no weekday function
        date add date=first_day days=offset -> moved
        string split text=moved sep="T" -> parts
        parallel each p in people -> calendars {
          freebusy person=p day=parts[0] -> blocks
          yield blocks
        }
        list flatten items=calendars -> busy
        each h in range(9, 17 - hours + 1) {
          if len([b for b in busy if b.start < h + hours and b.end > h]) == 0 {
            return start="${parts[0]}T${h < 10 ? '0' : ''}${h}:00:00Z"
          }
        }
      }
      fail "No common slot this week"
    }
    step id="book" {
      calendar create title="Planning" start=search.start hours=hours attendees=people -> event
    }
  params: {people: [ana@example.com, bo@example.com], first_day: '2026-02-27', first_weekday: 4, hours: 2}
  tools:
    freebusy:
      description: Busy hours of one person on one day.
      input_schema:
        type: object
        properties: {person: {type: string}, day: {type: string}}
        required: [person, day]
        additionalProperties: false
      output_schema:
        type: array
        items:
          type: object
          properties: {start: {type: number}, end: {type: number}}
          required: [start, end]
          additionalProperties: false
      read_only: true
      replies:
        - {when: {person: ana@example.com, day: '2026-02-27'}, returns: [{start: 9, end: 13}]}
        - {when: {person: bo@example.com, day: '2026-02-27'}, returns: [{start: 12, end: 17}]}
        - {when: {person: ana@example.com, day: '2026-03-02'}, returns: [{start: 9, end: 10.5}, {start: 15, end: 16}]}
        - {when: {person: bo@example.com, day: '2026-03-02'}, returns: [{start: 11, end: 12}]}
        - {when: {}, returns: []}
    calendar:
      description: Create an event.
      input_schema:
        type: object
        properties:
          op: {type: string, enum: [create]}
          title: {type: string}
          start: {type: string}
          hours: {type: number}
          attendees: {type: array, items: {type: string}}
        required: [op, title, start, hours, attendees]
        additionalProperties: false
      replies:
        - when:
            op: create
            title: Planning
            start: '2026-03-02T12:00:00Z'
            hours: 2
            attendees: [ana@example.com, bo@example.com]
          returns: {id: ev-1}
  expect:
    status: completed
    values: {search.start: '2026-03-02T12:00:00Z', book.event.id: ev-1}
    calls: {calendar: 1}

- name: task/fan-out-enrichment
  task: >-
    Enrich and score leads three at a time, retrying each lookup once. A lead that still fails must not stop the rest
    and is listed at the end.
  plan: |
    plan {
      @params "leads"
      step id="fan_out" {
        parallel each lead in leads concurrency=3 ignoreErrors=true -> scored {
          step id="lookup" onError="retry=1" backoff=3 {
            company-data domain=lead.domain -> company
          }
          set score = min(floor((company.employees ?? 0) / 20), 50)
          if company.industry == "software" { set score += 30 }
          crm update id=lead.id fields={score: score}
          yield {id: lead.id, score: score}
        }
      }
      step id="summary" {
        set done = [s.id for s in scored]
        return failed=[l.id for l in leads if l.id not in done] mean=avg([s.score for s in scored])
      }
    }
  params:
    leads:
      - {id: L1, domain: alder.example.com}
      - {id: L2, domain: birch.example.com}
      - {id: L3, domain: cedar.example.com}
      - {id: L4, domain: dune.example.com}
      - {id: L5, domain: elm.example.com}
  tools:
    company-data:
      description: Company data for a domain; each call is billed.
      input_schema:
        type: object
        properties: {domain: {type: string}}
        required: [domain]
        additionalProperties: false
      replies:
        - {when: {domain: alder.example.com}, returns: {employees: 1200, industry: software}}
        - {when: {domain: birch.example.com}, raises: 404 unknown company}
        - {when: {domain: cedar.example.com}, raises: 503 try again, times: 1}
        - {when: {domain: cedar.example.com}, returns: {employees: 300, industry: retail}}
        - {when: {domain: dune.example.com}, returns: {industry: software}}
        - {when: {domain: elm.example.com}, returns: {employees: 640, industry: null}}
    crm:
      description: Update a lead.
      input_schema:
        type: object
        properties: {op: {type: string, enum: [update]}, id: {type: string}, fields: {type: object}}
        required: [op, id, fields]
        additionalProperties: false
      replies:
        - {when: {op: update, id: L1, fields: {score: 80}}, returns: {ok: true}}
        - {when: {op: update, id: L3, fields: {score: 15}}, returns: {ok: true}}
        - {when: {op: update, id: L4, fields: {score: 30}}, returns: {ok: true}}
        - {when: {op: update, id: L5, fields: {score: 32}}, returns: {ok: true}}
  expect:
    status: completed
    values:
      scored: [{id: L1, score: 80}, {id: L3, score: 15}, {id: L4, score: 30}, {id: L5, score: 32}]
      summary.failed: [L2]
      summary.mean: 39.25
    calls: {company-data: 7, crm: 4}

- name: task/bank-reconciliation
  task: >-
    Match bank credits to open invoices by the number in the reference. Settle those paid in full, and list shortfalls
    and unmatched credits.
  plan: |
    step id="inputs" {
      csv read path="statement.csv" -> bank
      ledger.open_invoices -> invoices
      set credits = [{ref: b["Payment Reference"], amount: b["Amount (EUR)"]}
                     for b in bank if b["Amount (EUR)"] > 0]
    }
    step id="match" -> outcome {
      set settled = []
      set short = {}
      each inv in invoices {
        set paid = [c.amount for c in credits if inv.number in upper(c.ref)]
        set due = round(inv.total - sum([0] + paid), 2)
        if due <= 0 {
          ledger.settle invoice=inv.number
          set settled = settled + [inv.number]
        } else {
          set short[inv.number] = due
        }
      }
      return settled, short, unmatched=[c.ref for c in credits if len([i for i in invoices if i.number in upper(c.ref)]) == 0]
    }
    set open_total = sum(values(outcome.short))
  files:
    statement.csv: |
      Booking Date,Payment Reference,Amount (EUR)
      2026-06-01,"Payment inv-2001, thanks",500.00
      2026-06-02,INV-2002 part 1,100.10
      2026-06-03,INV-2002 part 2,200.20
      2026-06-03,Bank fee,-4.50
      2026-06-04,inv-2003,75
      2026-06-05,Unknown sender,60
  tools:
    ledger.open_invoices:
      description: Open invoices.
      input_schema: {type: object, properties: {}, required: [], additionalProperties: false}
      output_schema:
        type: array
        items:
          type: object
          properties: {number: {type: string}, total: {type: number}}
          required: [number, total]
          additionalProperties: false
      read_only: true
      replies:
        - when: {}
          returns:
            - {number: INV-2001, total: 500}
            - {number: INV-2002, total: 300.3}
            - {number: INV-2003, total: 90}
            - {number: INV-2004, total: 45}
    ledger.settle:
      description: Mark an invoice as paid.
      input_schema:
        type: object
        properties: {invoice: {type: string}}
        required: [invoice]
        additionalProperties: false
      replies: [{when: {invoice: INV-2001}, returns: {ok: true}}, {when: {invoice: INV-2002}, returns: {ok: true}}]
  expect:
    status: completed
    values:
      match: {settled: [INV-2001, INV-2002], short: {INV-2003: 15, INV-2004: 45}, unmatched: [Unknown sender]}
      open_total: 60
    calls: {ledger.settle: 2}

- name: task/canary-rollback
  task: >-
    Raise canary traffic in stages and probe after each. On a bad probe roll back to the previous version and end the
    run as failed.
  plan: |
    plan {
      @title "Canary release"
      @params "version,previous"
      set passed = []
      step id="ramp" onError="jump=revert" {
        each pct in [5, 25, 50, 100] {
          rollout shift version=version percent=pct
          sleep ms=5
          probe percent=pct -> health
          if health.error_rate > 0.01 or
             health.p95 > 500 {
            fail "unhealthy at ${pct}%: p95 ${health.p95} ms"
          }
          set passed += [pct]
        }
        jump to="announce"
      }
      step id="revert" {
        rollout rollback version=previous
        set reason = ramp.error.message
        fail "Rolled back to ${previous}: ${reason}"
      }
      step id="announce" {
        print "released", version
      }
    }
  params: {version: '2.10', previous: '2.9'}
  tools:
    rollout:
      description: 'Shift traffic to a version, or roll back.'
      input_schema:
        type: object
        properties: {op: {type: string, enum: [shift, rollback]}, version: {type: string}, percent: {type: integer}}
        required: [op, version]
        additionalProperties: false
      replies:
        - {when: {op: shift, version: '2.10', percent: 5}, returns: {ok: true}}
        - {when: {op: shift, version: '2.10', percent: 25}, returns: {ok: true}}
        - {when: {op: shift, version: '2.10', percent: 50}, returns: {ok: true}}
        - {when: {op: rollback, version: '2.9'}, returns: {ok: true}}
    probe:
      description: Run a load probe against the canary.
      input_schema:
        type: object
        properties: {percent: {type: integer}}
        required: [percent]
        additionalProperties: false
      replies:
        - {when: {percent: 5}, returns: {error_rate: 0.001, p95: 210}}
        - {when: {percent: 25}, returns: {error_rate: 0.004, p95: 260}}
        - {when: {percent: 50}, returns: {error_rate: 0.003, p95: 910}}
  expect:
    status: failed
    values: {passed: [5, 25], reason: 'unhealthy at 50%: p95 910 ms'}
    calls: {rollout: 4, probe: 3}

- name: task/newsletter-batches
  task: >-
    Send a campaign to consenting, unsuppressed, distinct addresses in batches of three. Save the addresses of any batch
    that fails twice.
  plan: |
    step id="audience" {
      csv read path="subscribers.csv" -> subs
      file read path="suppressed.txt" -> blocked_text
      string split text=blocked_text sep="\n" -> blocked
      set wanted = [lower(s.email) for s in subs if lower(s.consent) == "yes" and "@" in s.email]
      list unique items=[e for e in wanted if e not in blocked] -> addresses
      list chunk items=addresses size=3 -> batches
    }
    set accepted = 0
    set unsent = []
    each batch in audience.batches {
      step id="deliver" onError="retry=1,continue" backoff=2 {
        bulkmail send campaign="spring" to=batch -> r
        set accepted += r.accepted
      }
      if deliver.error EXISTS {
        set unsent += batch
      }
    }
    each address in unsent {
      file append path="unsent.txt" data=address + "\n"
    }
  files:
    subscribers.csv: |
      email,consent
      ana@example.com,yes
      Bo@Example.com,yes
      cy@example.com,no
      bo@example.com,YES
      not-an-address,yes
      di@example.com,yes
      ed@example.com,yes
      flo@example.com,yes
      gus@example.com,yes
      hal@example.com,yes
      ivy@example.com,yes
    suppressed.txt: |
      ed@example.com
      zed@example.com
  tools:
    bulkmail:
      description: Send a campaign to at most 3 addresses.
      input_schema:
        type: object
        properties:
          op: {type: string, enum: [send]}
          campaign: {type: string}
          to: {type: array, items: {type: string}}
        required: [op, campaign, to]
        additionalProperties: false
      replies:
        - {when: {to: [flo@example.com, gus@example.com, hal@example.com]}, raises: provider rejected the batch}
        - when: {op: send, campaign: spring, to: [ana@example.com, bo@example.com, di@example.com]}
          returns: {accepted: 3}
        - {when: {op: send, campaign: spring, to: [ivy@example.com]}, returns: {accepted: 1}}
  expect:
    status: completed
    values:
      audience.batches:
        - [ana@example.com, bo@example.com, di@example.com]
        - [flo@example.com, gus@example.com, hal@example.com]
        - [ivy@example.com]
      accepted: 4
      unsent: [flo@example.com, gus@example.com, hal@example.com]
    calls: {bulkmail: 4}
    files:
      unsent.txt: |
        flo@example.com
        gus@example.com
        hal@example.com

- name: task/contract-renewals
  task: >-
    Work out each contract's last day to give notice. Create a to-do for those within 30 days of a given date and list
    those already missed.
  plan: |
    @params "as_of"
    csv read path="contracts.csv" -> contracts
    set missed = []
    each c in contracts -> soon {
      date add date=c.ends days=-c.notice_days -> moved
      string split text=moved sep="T" -> parts
      set deadline = parts[0]
      if deadline < as_of {
        set missed += [c.vendor]
        continue
      }
      date diff from=as_of to=deadline unit=days -> gap
      if abs(gap) <= 30 {
        todo create assignee=c.owner or "procurement@example.com"
          title="Decide on ${c.vendor} within ${abs(gap)} days"
          due=deadline
        yield {vendor: c.vendor, deadline: deadline, annual: c.annual}
      }
    }
    set at_stake = sum([s.annual for s in soon])
  params: {as_of: '2028-02-15'}
  files:
    contracts.csv: |
      vendor,ends,notice_days,annual,owner
      Alder Hosting,2028-03-31,30,12000,ana@example.com
      Birch Legal,2028-12-31,90,8000,bo@example.com
      Cedar CRM,2028-04-30,60,5400,
      Dune Print,2028-03-01,30,900,cy@example.com
  tools:
    todo:
      description: Create a to-do.
      input_schema:
        type: object
        properties:
          op: {type: string, enum: [create]}
          assignee: {type: string}
          title: {type: string}
          due: {type: string}
        required: [op, assignee, title, due]
        additionalProperties: false
      replies:
        - when:
            op: create
            assignee: ana@example.com
            title: Decide on Alder Hosting within 15 days
            due: '2028-03-01'
          returns: {ok: true}
        - when:
            op: create
            assignee: procurement@example.com
            title: Decide on Cedar CRM within 15 days
            due: '2028-03-01'
          returns: {ok: true}
  expect:
    status: completed
    values:
      soon:
        - {vendor: Alder Hosting, deadline: '2028-03-01', annual: 12000}
        - {vendor: Cedar CRM, deadline: '2028-03-01', annual: 5400}
      missed: [Dune Print]
      at_stake: 17400
    calls: {todo: 2}

- name: task/survey-nps
  task: >-
    Compute the Net Promoter Score per region from a survey export, counting a score of 0 but not a blank, and collect
    detractors' comments, worst first.
  plan: |
    step id="clean" {
      csv read path="survey.csv" -> rows
      return [{region: r.Region, score: r["How likely (0-10)"], comment: r.Comment}
              for r in rows if r["How likely (0-10)"] EXISTS]
    }
    step id="scores" {
      list group items=clean by="region" -> regions
      set result = {}
      each e in entries(regions) {
        set all = [a.score for a in e.1]
        set net = len([s for s in all if s >= 9]) - len([s for s in all if s <= 6])
        set result[e.0] = {n: all.count, nps: round(100 * net / all.count), mean: round(avg(all), 2)}
      }
      return result
    }
    step id="voices" {
      list sort items=clean by="score" -> ordered
      return quotes=[a.comment for a in ordered if a.score <= 6 and a.comment]
    }
  files:
    survey.csv: |
      respondent,Region,How likely (0-10),Comment
      r1,North,10,Great
      r2,North,0,"Late, twice.
      Never again"
      r3,South,9,
      r4,South,,skipped
      r5,North,8,ok
      r6,South,6,"The ""express"" option is slow"
      r7,South,10,
      r8,North,3,
      r9,North,9,Nice
      r10,North,5,Meh
      r11,North,7,
      r12,North,7,
  expect:
    status: completed
    values:
      scores.result: {North: {n: 8, nps: -13, mean: 6.13}, South: {n: 3, nps: 33, mean: 8.33}}
      voices.quotes: ["Late, twice.\nNever again", Meh, The "express" option is slow]

- name: task/offboarding-partial-failure
  task: >-
    Revoke all of a leaver's access. An account that is already gone is fine; any other error gets a ticket, and the run
    fails after everything was tried and the audit line written.
  plan: |
    @params "user"
    set revoked = []; set already_gone = []; set stuck = []
    grants user=user -> access
    each g in access {
      step id="revoke" onError=continue {
        iam revoke app=g.app user=user
      }
      if not revoke.error {
        set revoked += [g.app]
      } else if "404 no such" in revoke.error.message {
        set already_gone += [g.app]
      } else {
        set stuck += [g.app]
        tickets open title="Remove ${user} from ${g.app} by hand"
      }
    }
    file append path="audit.log" data="${user} revoked=${revoked} stuck=${stuck}\n"
    if len(stuck) > 0 {
      fail "${len(stuck)} grant(s) still active"
    }
  params: {user: dana}
  files:
    audit.log: |
      earlier entry
  tools:
    grants:
      description: Access grants of a user.
      input_schema: {type: object, properties: {user: {type: string}}, required: [user], additionalProperties: false}
      read_only: true
      replies: [{when: {}, returns: [{app: git}, {app: vpn}, {app: wiki}, {app: billing}]}]
    iam:
      description: Revoke access.
      input_schema:
        type: object
        properties: {op: {type: string, enum: [revoke]}, app: {type: string}, user: {type: string}}
        required: [op, app, user]
        additionalProperties: false
      replies:
        - {when: {app: wiki}, raises: 404 no such account}
        - {when: {app: billing}, raises: 403 owner cannot be removed}
        - {when: {op: revoke, app: git, user: dana}, returns: {ok: true}}
        - {when: {op: revoke, app: vpn, user: dana}, returns: {ok: true}}
    tickets:
      description: Open a ticket.
      input_schema:
        type: object
        properties: {op: {type: string, enum: [open]}, title: {type: string}}
        required: [op, title]
        additionalProperties: false
      replies: [{when: {op: open, title: Remove dana from billing by hand}, returns: {ok: true}}]
  expect:
    status: failed
    values: {revoked: [git, vpn], already_gone: [wiki], stuck: [billing]}
    calls: {iam: 4, tickets: 1}
    files:
      audit.log: |
        earlier entry
        dana revoked=["git","vpn"] stuck=["billing"]

- name: task/drive-sharing-audit
  task: >-
    Walk a shared drive whose shortcuts form cycles, note folders that cannot be opened, total the size and turn public
    links into team links.
  plan: |
    step id="walk" {
      set todo = ["root"]
      set visited = []
      set docs = []
      set denied = []
      while len(todo) > 0 {
        set current = todo[0]
        list slice items=todo start=1 -> todo
        if current in visited { continue }
        set visited += [current]
        step id="open" onError="continue" {
          drive list folder=current -> children
          set docs += [c for c in children if c.kind == "file"]
          set todo += [c.id for c in children if c.kind == "folder"]
        }
        if open.error { set denied += [current] }
      }
      return denied megabytes=round(sum([d.bytes for d in docs]) / 1000000, 2)
    }
    step id="lock" {
      parallel each d in [x for x in docs if x.sharing.link == "public"] -> closed {
        share file=d.id link=team
        yield d.id
      }
    }
  tools:
    drive:
      description: Children of a folder.
      input_schema:
        type: object
        properties: {op: {type: string, enum: [list]}, folder: {type: string}}
        required: [op, folder]
        additionalProperties: false
      read_only: true
      replies:
        - when: {folder: root}
          returns: [{id: hr, kind: folder}, {id: eng, kind: folder}, {id: readme, kind: file, bytes: 1200}]
        - when: {folder: hr}
          returns: [{id: salaries, kind: file, bytes: 880000, sharing: {link: public}}, {id: locked, kind: folder}]
        - when: {folder: eng}
          returns:
            - {id: specs, kind: folder}
            - {id: root, kind: folder}
            - {id: logo, kind: file, bytes: 4200000, sharing: {link: team}}
        - when: {folder: specs}
          returns: [{id: roadmap, kind: file, bytes: 56000, sharing: {link: public}}, {id: hr, kind: folder}]
        - {when: {}, raises: 403 forbidden}
    share:
      description: Change a file's link sharing.
      input_schema:
        type: object
        properties: {file: {type: string}, link: {type: string, enum: [team, public, 'off']}}
        required: [file, link]
        additionalProperties: false
      replies:
        - {when: {file: salaries, link: team}, returns: {ok: true}}
        - {when: {file: roadmap, link: team}, returns: {ok: true}}
  expect:
    status: completed
    values:
      visited: [root, hr, eng, locked, specs]
      walk: {denied: [locked], megabytes: 5.14}
      closed: [salaries, roadmap]
    calls: {share: 2}

- name: task/redact-transcripts
  task: >-
    Mask card numbers, emails and phone numbers in the named chat transcripts, save clean copies, count what was masked
    and note files that are absent.
  plan: |
    @params "names"
    set patterns = [
      {label: "CARD", regex: "\b\d{4}(?: \d{4}){3}\b"},
      {label: "EMAIL", regex: "[\w.+-]+@[\w-]+(?:\.[\w-]+)+"},
      {label: "PHONE", regex: '\b\d{3}-\d{3}-\d{4}\b'}
    ]
    set masked = {CARD: 0, EMAIL: 0, PHONE: 0}
    set absent = []
    each name in names {
      file exists path="chats/${name}" -> there
      if not there {
        set absent += [name]
        continue
      }
      file read path="chats/${name}" -> text
      each p in patterns {
        string findAll text=text pattern=p.regex -> found
        set masked[p.label] += len(found)
        string sub text=text pattern=p.regex replace="[${p.label}]" -> text
      }
      file write path="redacted/" + name data=text
    }
  params: {names: [a.txt, b.txt, gone.txt, c.txt]}
  files:
    chats/a.txt: |
      Hi, I am ana.k@example.com, call 555-010-2233.
      Or try ana+work@mail.example.com
    chats/b.txt: |
      Order 12345 arrived broken – très déçu.
    chats/c.txt: |
      Card 4000 0000 0000 0002 was charged; phone 555-010-9000
  expect:
    status: completed
    values: {masked: {CARD: 1, EMAIL: 2, PHONE: 2}, absent: [gone.txt]}
    files:
      redacted/a.txt: |
        Hi, I am [EMAIL], call [PHONE].
        Or try [EMAIL]
      redacted/b.txt: |
        Order 12345 arrived broken – très déçu.
      redacted/c.txt: |
        Card [CARD] was charged; phone [PHONE]

- name: task/subscription-dunning
  task: >-
    Charge overdue subscriptions concurrently, trying each saved card in turn with an idempotency key, and suspend those
    with no working card.
  plan: |
    @params "period,subs"
    step id="collect" {
      parallel each s in subs concurrency=4 -> outcomes {
        set charge_id = null
        each card in s.cards {
          step id="attempt" onError="continue" {
            billing.charge card=card cents=s.cents "Idempotency-Key"="${period}:${s.id}:${card}" -> charge
            set charge_id = charge.id
          }
          if attempt.error NOT_EXISTS { break }
        }
        if charge_id == null { subscriptions suspend id=s.id }
        yield {id: s.id, charge: charge_id, cents: charge_id ? s.cents : 0}
      }
    }
    step id="totals" {
      return recovered=sum([o.cents for o in outcomes]) / 100 suspended=[o.id for o in outcomes if not o.charge]
    }
  params:
    period: 2026-09
    subs:
      - {id: S1, cents: 2900, cards: [v1]}
      - {id: S2, cents: 9900, cards: [v2, m2]}
      - {id: S3, cents: 2900, cards: [v3]}
      - {id: S4, cents: 4900, cards: []}
  tools:
    billing.charge:
      description: Charge a card.
      input_schema:
        type: object
        properties: {card: {type: string}, cents: {type: integer}, Idempotency-Key: {type: string}}
        required: [card, cents, Idempotency-Key]
        additionalProperties: false
      replies:
        - {when: {card: v2}, raises: card declined}
        - {when: {card: v3}, raises: card expired}
        - {when: {card: v1, cents: 2900, Idempotency-Key: '2026-09:S1:v1'}, returns: {id: ch-v1}}
        - {when: {card: m2, cents: 9900, Idempotency-Key: '2026-09:S2:m2'}, returns: {id: ch-m2}}
    subscriptions:
      description: Suspend a subscription.
      input_schema:
        type: object
        properties: {op: {type: string, enum: [suspend]}, id: {type: string}}
        required: [op, id]
        additionalProperties: false
      replies: [{when: {op: suspend, id: S3}, returns: {ok: true}}, {when: {op: suspend, id: S4}, returns: {ok: true}}]
  expect:
    status: completed
    values:
      outcomes:
        - {id: S1, charge: ch-v1, cents: 2900}
        - {id: S2, charge: ch-m2, cents: 9900}
        - {id: S3, charge: null, cents: 0}
        - {id: S4, charge: null, cents: 0}
      totals: {recovered: 128, suspended: [S3, S4]}
    calls: {billing.charge: 4, subscriptions: 2}

- name: combo/csv-to-report
  recorded: true
  plan: |
    step id="load" { file read path="sales.csv" -> raw  string split text=raw sep=";" -> rows }
    step id="report" {
      var 0 -> total
      var "" -> accepted
      each row in load.rows {
        step id="line" onError="continue" {
          string split text=row -> cells
          math add a=total b=cells[1] -> total
          set accepted = accepted + cells[0] + " "
        }
      }
      return total accepted
    }
  files:
    sales.csv: |-
      tea,4;cake,x;soup,7
  expect:
    status: completed
    values: {report: {total: 11, accepted: 'tea soup '}}

- name: combo/params-parallel-jump-stop
  recorded: true
  plan: |
    plan {
      @params "budget"
      step id="quotes" {
        parallel { timeout ms=4 value=70 -> hotel  timeout ms=1 value=45 -> train }
        return cost=hotel + train
      }
      step id="decide" { if quotes.cost > budget { jump to="decline" } }
      step id="book" { var true -> booked }
      step id="decline" { var "over by " + (quotes.cost - budget) -> verdict  stop }
    }
  params: {budget: 90}
  expect:
    status: stopped
    values: {verdict: over by 25}
    unset: [booked]
