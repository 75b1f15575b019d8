import distance from 'damerau-levenshtein';

/** A word without what never changes its meaning: letter case, `_`, `-` and spaces. */
export function fold(word: string): string {
  return word.toLowerCase().replace(/[\s_-]/g, '');
}

const LONGEST_WORD = 128;

function slipsAllowed(word: string): number {
  if (word.length <= 5) return 1;
  return word.length <= 11 ? 2 : 3;
}

/** The candidate that `word` is most likely a misspelling of, if any is near enough. */
export function closest(word: string, candidates: Iterable<string>): string | undefined {
  const typed = fold(word);
  if (typed.length > LONGEST_WORD) return undefined;
  let best: { candidate: string; steps: number } | undefined;
  for (const candidate of candidates) {
    const known = fold(candidate);
    const allowed = Math.min(slipsAllowed(known), Math.max(typed.length, known.length) - 1);
    if (Math.abs(known.length - typed.length) > allowed) continue;
    const { steps } = distance(typed, known);
    if (steps <= allowed && steps < (best?.steps ?? Infinity)) best = { candidate, steps };
  }
  return best?.candidate;
}

/** The spellings that are accepted for a set of meanings. */
export class Vocabulary<Meaning extends string> {
  readonly #meanings = new Map<string, Meaning>();
  readonly #spellings: string[] = [];
  readonly words: readonly Meaning[];

  constructor(words: readonly Meaning[], synonyms: Record<string, NoInfer<Meaning>> = {}) {
    this.words = words;
    for (const [spelling, meaning] of [...words.map((word) => [word, word] as const), ...Object.entries(synonyms)]) {
      this.#meanings.set(fold(spelling), meaning);
      // Nearly every short word is one slip away from a two-letter abbreviation.
      if (spelling.length > 2 || spelling === meaning) this.#spellings.push(spelling);
    }
  }

  find(word: string): Meaning | undefined {
    return this.#meanings.get(fold(word));
  }

  /** What an unknown word was probably meant to be. */
  suggest(word: string): Meaning | undefined {
    const spelling = closest(word, this.#spellings);
    return spelling === undefined ? undefined : this.find(spelling);
  }
}

/** A user's text inside a message: on one line, short, and without control characters. */
export function quote(text: string): string {
  const shown = text.length > 80 ? `${text.slice(0, 77)}...` : text;
  return `"${shown.replace(/\p{Cc}/gu, ' ')}"`;
}
