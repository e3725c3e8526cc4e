// Numbers, sizes and times, as people read them.

export const count = (n) => n.toLocaleString("en");
export const plural = (n, noun, many = `${noun}s`) => `${count(n)} ${n === 1 ? noun : many}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const dimensions = ({ width, height }) => `${count(width)} × ${count(height)}`;
export const fileName = (id) => id.slice(id.lastIndexOf("/") + 1);
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const dotted = (...parts) => parts.flat().filter(Boolean).join(" · ");
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export function fileSize(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 3);
  const value = bytes / 1000 ** power;
  return `${value.toFixed(power && value < 10 ? 1 : 0)} ${["bytes", "kB", "MB", "GB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function moment(text) {
  return new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** A time within a video: 1:05, or 1:02:03. */
export function clock(seconds) {
  const [minutes, rest] = [Math.floor(seconds / 60), Math.floor(seconds % 60)];
  const two = (n) => `${n}`.padStart(2, "0");
  const hours = minutes >= 60 ? `${Math.floor(minutes / 60)}:${two(minutes % 60)}` : minutes;
  return `${hours}:${two(rest)}`;
}

/** Which page or moment of a file. */
export const partName = ({ page, seconds, region }) =>
  page ? `Page ${count(page)}` : region ? "Region" : clock(seconds);
