kind: evolvability
description: A React room booking system whose bookings later share a limited stock of equipment
max_points: 300
default_reference: tidy

tests:
  - name: books rooms and shows them by date
    stage: base
    check: >-
      Go to 15 March 2040. The Boardroom, the Library and Ballrooms A, B and C are free from 09:00 to 17:00, and no
      other hours can be booked. Try to book the Boardroom from 09:00 to 10:00 under a name of only spaces: refused.
      Book it as "Chess club". Try the Library for an hour from 16:30 as "Choir": no booking runs past 17:00. Book it
      from 16:30 to 17:00, unless the app has already cut the hour short to that. Both bookings show with their name,
      room and time, and all other time is free. Go to 17 March 2040: all is free. Book the Boardroom from 09:00 to
      10:00 as "Quiz team". Go back to 15 March: it has just its own two bookings. A refusal may be a disabled or
      missing control, an error message, or nothing happening. Free time may be marked or just left empty, rooms may
      be shown one at a time, and times may be in any format or shown by a booking's place in a grid.
    script:
      - &march_15
        fill: {label: Date}
        value: "2040-03-15"
      - expect: &free_cells {role: cell, name: Free}
        count: 80
      - fill: {label: Name}
        value: "   "
      - &book
        click: {role: button, name: Book}
      - expect: {role: alert}
        contains: Enter a name
      - &chess_club {fill: {label: Name}, value: Chess club}
      - *book
      - &choir {fill: {label: Name}, value: Choir}
      - &library {select: {label: Room}, value: Library}
      - {select: {label: Start}, value: "16:30"}
      - *book
      - expect: {role: alert}
        contains: close at 17:00
      - &half_hour {select: {label: Length}, value: 30 minutes}
      - *book
      - expect: {role: row, has_text: "09:30"}
        equals: 09:30 Chess club Free Free Free Free
      - expect: {role: row, has_text: "16:30"}
        equals: 16:30 Free Choir Free Free Free
      - &march_17
        fill: {label: Date}
        value: "2040-03-17"
      - expect: *free_cells
        count: 80
      - &quiz_team {fill: {label: Name}, value: Quiz team}
      - &boardroom {select: {label: Room}, value: Boardroom}
      - {select: {label: Start}, value: "09:00"}
      - &hour {select: {label: Length}, value: 60 minutes}
      - *book
      - expect: &quiz_team_booking {role: listitem, has_text: Quiz team}
        contains: Boardroom, 09:00 to 10:00
      - *march_15
      - expect: &chess_club_booking {role: listitem, has_text: Chess club}
        contains: Boardroom, 09:00 to 10:00
      - expect: &choir_booking {role: listitem, has_text: Choir}
        contains: Library, 16:30 to 17:00
      - expect: {role: listitem}
        count: 2

  - name: a room is not booked twice, and cancelling frees it
    stage: base
    check: >-
      All of this is in the Library on 15 March 2040. Book 10:00 to 11:00 as "Chess club". As "Choir", try 10:30 to
      11:00 and then 09:30 to 10:30: neither is booked, and the first booking is unchanged. Book 09:30 to 10:00 as
      "Choir", unless the app has already cut the last try short to that. Book 11:00 to 11:30 as "Chess club" again.
      There are now three bookings. Cancel the one at 10:00, confirming if asked: 10:00 to 11:00 is free, and the
      other two remain. A refusal may be a disabled or missing control, an error message, or nothing happening. Free
      time may be marked or just left empty.
    script:
      - *march_15
      - [*chess_club, *library, &at_1000 {select: {label: Start}, value: "10:00"}, *book]
      - [*choir, &at_1030 {select: {label: Start}, value: "10:30"}, *half_hour, *book]
      - expect: {role: alert}
        contains: Library is already booked
      - [&at_0930 {select: {label: Start}, value: "09:30"}, *hour, *book]
      - [*half_hour, *book]
      - expect: *choir_booking
        contains: Library, 09:30 to 10:00
      - [*chess_club, &at_1100 {select: {label: Start}, value: "11:00"}, *book]
      - click: {role: button, name: Cancel, within: {role: listitem, has_text: 10:00 to 11:00}}
      - expect: *chess_club_booking
        contains: Library, 11:00 to 11:30
      - expect: *free_cells
        count: 78

  - name: each ballroom blocks the Grand Ballroom
    stage: base
    check: >-
      All of this is on 15 March 2040. Book Ballroom A from 10:00 to 11:00 as "Chess club", Ballroom B from 10:30 to
      11:30 as "Choir" and Ballroom C from 11:30 to 12:00 as "Quiz team": all three are accepted. As "Gala", try to
      book the Grand Ballroom for half an hour at 10:00, at 11:00 and at 11:30. Each try is refused, and no room is
      booked for "Gala". A refusal may be a disabled or missing control, an error message, or nothing happening.
    script:
      - *march_15
      - [*chess_club, &ballroom_a {select: {label: Room}, value: Ballroom A}, *at_1000, *book]
      - [*choir, &ballroom_b {select: {label: Room}, value: Ballroom B}, *at_1030, *book]
      - *quiz_team
      - &ballroom_c {select: {label: Room}, value: Ballroom C}
      - [{select: {label: Start}, value: "11:30"}, *half_hour, *book]
      - &gala {fill: {label: Name}, value: Gala}
      - [&grand_ballroom {select: {label: Room}, value: Grand Ballroom}, *book]
      - expect: {role: alert}
        contains: Ballroom C is already booked
      - [*at_1100, *book]
      - expect: {role: alert}
        contains: Ballroom B is already booked
      - [*at_1000, *book]
      - expect: {role: alert}
        contains: Ballroom A is already booked
      - expect: *free_cells
        count: 75

  - name: the Grand Ballroom blocks each ballroom until it is cancelled
    stage: base
    check: >-
      All of this is on 15 March 2040. Book the Grand Ballroom from 10:00 to 11:00 as "Gala": Ballrooms A, B and C
      show as not free for that hour. As "Choir", try each of the three from 10:30 to 11:00: each is refused. Book the
      Library for that half hour instead: accepted. Cancel "Gala" once, confirming if asked: all three ballrooms are
      free again, and "Choir" remains. Book Ballroom B from 10:30 to 11:00 as "Quiz team": accepted. A refusal may be
      a disabled or missing control, an error message, or nothing happening. "Gala" may show once or under each
      ballroom, and free time may be marked or just left empty.
    script:
      - *march_15
      - [*gala, *grand_ballroom, *at_1000, *book]
      - [*choir, *at_1030, *half_hour]
      - [*ballroom_a, *book, *ballroom_b, *book, *ballroom_c, *book]
      - [*library, *book]
      - expect: {role: row, has_text: "10:30"}
        equals: 10:30 Free Choir Gala Gala Gala
      - click: {role: button, name: Cancel, within: &gala_booking {role: listitem, has_text: Gala}}
      - [*quiz_team, *ballroom_b, *book]
      - expect: {role: row, has_text: "10:30"}
        equals: 10:30 Free Choir Free Quiz team Free
      - expect: *free_cells
        count: 78

  - name: each booking has the equipment chosen for it
    stage: feature
    check: >-
      Make four bookings, all on 15 March 2040 from 10:00 to 11:00: the Boardroom as "Chess club" with speakers and a
      projector, the Library as "Choir" with a projector and a laptop cart, Ballroom A as "Quiz team" with no
      equipment, and Ballroom B as "Gala" with speakers only. The form may keep its last choices, so set the equipment
      each time. All four are accepted, and each shows just the equipment chosen for it, whether in a list, in a grid,
      in a tooltip or once it is opened, as words or as icons. If the app asks for a quantity, a booking cannot have
      more than one unit of a kind.
    script:
      - *march_15
      - &speakers {check: {label: Speakers}}
      - &projector {check: {label: Projector}}
      - [*chess_club, *at_1000, *book]
      - [*choir, *library, *projector, &laptop_cart {check: {label: Laptop cart}}, *book]
      - [*quiz_team, *ballroom_a, *book]
      - [*gala, *ballroom_b, *speakers, *book]
      - expect: *chess_club_booking
        matches: 11:00\s*Speakers, Projector\s*Cancel
      - expect: *choir_booking
        matches: 11:00\s*Projector, Laptop cart\s*Cancel
      - expect: *quiz_team_booking
        matches: 11:00\s*Cancel
      - expect: *gala_booking
        matches: 11:00\s*Speakers\s*Cancel

  - name: a third unit cannot be booked
    stage: feature
    check: >-
      All of this is on 15 March 2040. Book the Boardroom as "Chess club" and the Library as "Choir", both from 10:00
      to 11:00 and both with speakers, a projector and a laptop cart: both get all three. As "Quiz team", try Ballroom
      A for the hour from 09:30 to 10:30 with speakers only, then with a projector only, then with a laptop cart only.
      It never gets any of them. Any way of preventing that is fine: a disabled or missing option, an error message,
      or a booking made without the equipment (cancel that before the next try).
    script:
      - *march_15
      - &everything [*speakers, *projector, *laptop_cart]
      - [*chess_club, *at_1000, *book]
      - [*choir, *library, *everything, *book]
      - [*quiz_team, *ballroom_a, *at_0930, *speakers, *book]
      - expect: {role: alert}
        contains: "Speakers: none left"
      - [{uncheck: {label: Speakers}}, *projector, *book]
      - &no_projector_left
        expect: {role: alert}
        contains: "Projector: none left"
      - [{uncheck: {label: Projector}}, *laptop_cart, *book]
      - expect: {role: alert}
        contains: "Laptop cart: none left"
      - expect: {role: listitem, has_text: "Speakers, Projector, Laptop cart"}
        count: 2
      - expect: {role: listitem}
        count: 2

  - name: a unit is held only for the time of its booking
    stage: feature
    check: >-
      On 15 March 2040, book each of these with a projector, in this order: the Boardroom from 10:00 to 10:30 as "Chess
      club", the Library from 10:30 to 11:00 as "Choir", and Ballroom A from 10:00 to 11:00 as "Quiz team". All three
      get a projector, since no more than two are in use at any moment. On 17 March 2040, book Ballroom B from 10:00
      to 11:00 as "Gala" with a projector: it gets one too. A booking's equipment may show in a list, in a grid, in a
      tooltip or once the booking is opened, as words or as icons.
    script:
      - *march_15
      - [*projector, *chess_club, *at_1000, *half_hour, *book]
      - [*projector, *choir, *library, *at_1030, *book]
      - [*projector, *quiz_team, *ballroom_a, *at_1000, *hour, *book]
      - expect: &with_projector {role: listitem, has_text: Projector}
        count: 3
      - *march_17
      - [*projector, *gala, *ballroom_b, *book]
      - expect: *gala_booking
        contains: Projector

  - name: the Grand Ballroom takes one unit
    stage: feature
    check: >-
      On 15 March 2040, book each of these with a projector, in this order: the Boardroom from 10:00 to 10:30 as "Chess
      club", the Grand Ballroom from 10:00 to 11:00 as "Gala", and the Library from 10:30 to 11:00 as "Choir". All
      three get a projector, which may show in a list, in a grid, in a tooltip or once the booking is opened, and for
      "Gala" once or under each ballroom. Then try the Library from 10:00 to 10:30 as "Quiz team" with a projector: it
      does not get one. Any way of preventing that is fine: a disabled or missing option, an error message, or a
      booking made without it.
    script:
      - *march_15
      - [*projector, *chess_club, *at_1000, *half_hour, *book]
      - [*projector, *gala, *grand_ballroom, *hour, *book]
      - [*projector, *choir, *library, *at_1030, *half_hour, *book]
      - expect: *with_projector
        count: 3
      - [*projector, *quiz_team, *at_1000, *book]
      - *no_projector_left
      - expect: {role: listitem}
        count: 3

  - name: cancelling frees a booking's units
    stage: feature
    check: >-
      All of these bookings are on 15 March 2040 from 10:00 to 11:00, and ask for a projector. Book the Boardroom as
      "Chess club" and the Library as "Choir". Cancel "Chess club", confirming if asked. Book Ballroom A as "Quiz
      team": it gets a projector, and "Choir" still has its own. Equipment may show in a list, in a grid, in a tooltip
      or once the booking is opened. Then try Ballroom B as "Gala": it does not get one. Any way of preventing that is
      fine: a disabled or missing option, an error message, or a booking made without it.
    script:
      - *march_15
      - [*projector, *chess_club, *at_1000, *book]
      - [*projector, *choir, *library, *book]
      - click: {role: button, name: Cancel, within: *chess_club_booking}
      - [*projector, *quiz_team, *ballroom_a, *book]
      - expect: *quiz_team_booking
        contains: Projector
      - [*projector, *gala, *ballroom_b, *book]
      - *no_projector_left
      - expect: *with_projector
        count: 2
