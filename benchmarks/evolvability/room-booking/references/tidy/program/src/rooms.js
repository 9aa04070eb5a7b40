export const ROOMS = ['Boardroom', 'Library', 'Ballroom A', 'Ballroom B', 'Ballroom C'];

const JOINED_ROOMS = { 'Grand Ballroom': ['Ballroom A', 'Ballroom B', 'Ballroom C'] };

export const BOOKABLE_ROOMS = [...ROOMS, ...Object.keys(JOINED_ROOMS)];

/** The single rooms that a booking of this room takes up. */
export const partsOf = (room) => JOINED_ROOMS[room] ?? [room];
