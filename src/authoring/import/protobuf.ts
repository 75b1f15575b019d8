import { InputError } from '../../contract/problem.ts';
import { shortName, type ProtoField, type ProtoMessage, type ProtoType } from '../../kafka/decode/proto-schema.ts';
import { protoChoice, unwrapped } from '../../kafka/decode/shape.ts';
import { idMaker, newDraft, newField, type DraftField, type ImportDraft } from './draft.ts';
import { textOf, withinRoom, type Room } from './json.ts';

/** The options that say how a field is encoded or named, and promise nothing of its values. */
const HARMLESS =
  /^(proto3_optional|packed|json_name|deprecated|features|[cj]s?type|lazy|\(confluent\.\w+\)\.(doc|params))/;

interface Place {
  room: Room;
  lost: string[];
  path: string[];
  /** The messages that it lies in. */
  above: ProtoMessage[];
}

/** A contract for each message. */
export function readProtobuf(messages: ProtoMessage[], file: string): ImportDraft[] {
  const makeId = idMaker();
  const records = messages.filter(({ fields }) => fields.length > 0);
  if (records.length === 0)
    throw new InputError([{ file, message: 'It defines no message with fields.', remedy: 'Give the file that does.' }]);
  return records.map((message) => {
    const id = makeId(shortName(message));
    return withinRoom(file, (room) => {
      const draft = newDraft(id, shortName(message), textOf(message.comment));
      draft.object.properties = fieldsOf(message, { room, lost: draft.lost, path: [], above: [] });
      return draft;
    });
  });
}

function fieldsOf(message: ProtoMessage, place: Place): DraftField[] {
  for (const oneof of new Set(message.fields.flatMap((field) => field.oneof ?? [])))
    place.lost.push(`${[...place.path, oneof].join('.')}: that only one of its fields is set.`);
  loseOptions(place.path.join('.') || shortName(message), message.options ?? [], place);
  const above = [...place.above, message];
  return message.fields.map((field) => readField(field, { ...place, above, path: [...place.path, field.name] }));
}

function loseOptions(of: string, options: string[], { lost }: Place): void {
  for (const option of options.filter((each) => !HARMLESS.test(each))) lost.push(`${of}: the option ${option}.`);
}

function readField({ name, comment, type, rule, options }: ProtoField, place: Place): DraftField {
  const { room, lost, path } = place;
  const field = newField(name, textOf(comment));
  if (rule !== 'optional' && type.kind !== 'unknown') field.required = true;
  loseOptions(path.join('.'), options, place);
  if (rule !== 'repeated' && rule !== 'map') return fill(field, type, place);
  room.take();
  field.logicalType = rule === 'map' ? 'object' : 'array';
  if (rule === 'map') lost.push(`${path.join('.')}: the type of the map's values.`);
  else if (path.length >= room.depth) lost.push(`${path.join('.')}: its parts, which lie over ${room.depth} deep.`);
  else field.items = fill(newField(), type, { ...place, path: [...path, 'items'] });
  return field;
}

function fill(field: DraftField, declared: ProtoType, place: Place): DraftField {
  const { room, path, above } = place;
  room.take();
  const lose = (what: string): DraftField => {
    place.lost.push(`${path.join('.')}: ${what}.`);
    return field;
  };
  const [type, choice] = [unwrapped(declared), protoChoice(declared)];
  if (type.kind === 'unknown') return lose(`its type ${type.name}, whose file was not found`);
  if (!choice) return field;
  if (choice.type === 'bytes') return lose('its type, bytes');
  field.logicalType = choice.type;
  if (type.kind === 'scalar' && choice.type === 'integer')
    field.logicalTypeOptions.format = `${/^(uint|fixed)/.test(type.name) ? 'u' : 'i'}${type.name.slice(-2)}`;
  if (choice.symbols)
    field.quality.push({ metric: 'invalidValues', arguments: { validValues: choice.symbols }, mustBe: 0 });
  if (type.kind !== 'message' || !choice.fields) return field;
  if (above.includes(type)) return lose('its fields, since it contains itself');
  if (path.length >= room.depth) return lose(`its parts, which lie over ${room.depth} deep`);
  field.properties = fieldsOf(type, place);
  return field;
}
