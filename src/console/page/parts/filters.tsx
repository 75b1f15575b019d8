import type { JSX } from 'preact';

interface ChoiceProps {
  name: string;
  /** Null for any. */
  value: string | null;
  options: { value: string; text: string }[];
  onChange: (value: string) => void;
}

/** One filter of a list. A value in the address shows even if nothing has it. */
export function Choice({ name, value, options, onChange }: ChoiceProps): JSX.Element {
  const isListed = value === null || options.some((option) => option.value === value);
  return (
    <label class={value === null ? 'field' : 'field chosen'}>
      {name}
      <select aria-label={name} value={value ?? ''} onChange={(event) => onChange(event.currentTarget.value)}>
        <option value="">Any</option>
        {!isListed && <option value={value}>{value}</option>}
        {options.map(({ value, text }) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

/** The parts of an address that a page knows, with null for one that is absent or empty. */
export function partsOf<Key extends string>(query: URLSearchParams, keys: readonly Key[]): Record<Key, string | null> {
  const parts = keys.map((key) => [key, query.get(key) === '' ? null : query.get(key)]);
  return Object.fromEntries(parts) as Record<Key, string | null>;
}
