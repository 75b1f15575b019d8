import { join } from 'node:path';
import { expect } from 'vitest';
import { PHONE } from '../support/browser.ts';

// What the tests of the console's actions share.

export const LENGTH = 'For how long, or until when';
export const button = (scope, name) => scope.getByRole('button', { name, exact: true });
export const heading = (page, name) => page.getByRole('heading', { name }).waitFor();
export const says = (scope) => expect.poll(async () => (await scope.innerText()).replace(/\s+/g, ' '));

/** Opens an action's dialog, waits until it shows `effect`, and gives a reason. */
export async function begin(page, name, effect, reason = 'Needed') {
  await button(page, name).click();
  const dialog = page.getByRole('dialog');
  await says(dialog).toMatch(effect);
  await dialog.locator('[type=submit][aria-disabled=false]').waitFor();
  await dialog.getByLabel('Reason').fill(reason);
  const submit = () => dialog.locator('[type=submit]').click();
  return Object.assign(dialog, {
    /** Returns what the person is told. */
    async confirm() {
      await submit();
      await dialog.waitFor({ state: 'detached' });
      return page.locator('.notices').innerText();
    },
    async refused(why) {
      await submit();
      await says(dialog.getByRole('alert')).toMatch(why);
      expect(await dialog.getByLabel('Reason').inputValue()).toBe(reason);
    },
  });
}

export const act = async (...step: Parameters<typeof begin>) => (await begin(...step)).confirm();

/**
 * On a phone nothing is cut off, and the buttons of the dialog, or else of the verdict, are on the first screen. With
 * `TRIPLINE_SCREENSHOTS=FOLDER`, it is saved there at both widths, light and dark.
 */
export async function look(page, name) {
  const [before, folder] = [page.viewportSize(), process.env.TRIPLINE_SCREENSHOTS];
  const isDialog = (await page.getByRole('dialog').count()) > 0;
  for (const size of [PHONE.viewport, before]) {
    await page.setViewportSize(size);
    await page.evaluate('scrollTo(0, 0)');
    for (const colorScheme of folder ? ['dark', 'light'] : []) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(folder, `${name}-${size.width}-${colorScheme}.png`) });
    }
    const whole = page.locator(isDialog ? 'dialog' : 'html');
    expect(await whole.evaluate((element) => element.scrollWidth - element.clientWidth), name).toBe(0);
    const buttons = page.locator(isDialog ? 'dialog .buttons' : '.actions');
    const { y, height } = await buttons.boundingBox();
    expect(y + height, name).toBeLessThanOrEqual(size.height);
  }
}
