// Writes times and shares as the rest of the report does.

/** @param {number} seconds Its sign is left out. */
export function time(seconds) {
  const size = Math.abs(seconds);
  return size < 0.0005 ? "0 s" : size < 0.0995 ? `${(size * 1e3).toFixed(0)} ms` : `${size.toFixed(2)} s`;
}

/** @param {number} seconds */
export function change(seconds) {
  return (seconds < -0.0005 ? "−" : "+") + time(seconds);
}

/** @param {number} part @param {number} whole @param {number} digits */
export function percent(part, whole, digits) {
  return `${((100 * part) / whole || 0).toFixed(digits)}%`;
}
