/** `atom{min,max}` for an engine that takes no bound above `limit`. `atom` is safe to put a quantifier on. */
export function repeat(atom: string, min: number, max: number, limit: number): string {
  let text = '';
  for (; min > limit; min -= limit, max -= limit) text += atom + quantifier(limit, limit);
  if (max <= limit || max === Infinity) return text + atom + quantifier(min, max);

  // A row of `{0,limit}` would leave the engine many ways to split one string. This leaves it one.
  const full = atom + quantifier(limit, limit);
  return `${text}(?:${atom}${quantifier(min, limit)}|${full}${repeat(atom, 1, max - limit, limit)})`;
}

function quantifier(min: number, max: number): string {
  if (max === Infinity) return ['*', '+'][min] ?? `{${min},}`;
  if (min === max) return min === 1 ? '' : `{${min}}`;
  return max === 1 ? '?' : `{${min},${max}}`;
}
