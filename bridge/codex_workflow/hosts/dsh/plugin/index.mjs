// codex-workflow for DeepSeek Harness. It only relays: every decision and every prompt is the bridge's.
//
// No fault of the bridge may hold a session up, so whatever dsh waits for has a deadline and cannot throw.

import { setTimeout as sleep } from 'node:timers/promises'
import { Bridge } from './bridge.mjs'
import { Children } from './children.mjs'
import { registerCommands } from './commands.mjs'
import { callTool } from './consent.mjs'
import { notice } from './messages.mjs'

export const name = 'codex-workflow'
export const inject = ['tools', 'agents', 'systemPrompt']

const PATIENCE_MS = 20_000
const WAIT_SECONDS = 604_800 // the bridge's longest; dsh puts no limit on a tool call
const SUBMIT = 'codex_workflow_submit'

export async function apply(ctx, config) {
  await new Relay(ctx, config).open()
}

class Relay {
  #ctx
  #bridge
  #children
  #sessions = new Map() // top-level sessions, by id
  #tools = null // a promise that resolves once the tools are registered

  constructor(ctx, config) {
    this.#ctx = ctx
    this.#bridge = new Bridge(config, this)
    this.#children = new Children(ctx, (params, signal) => this.#question(params, signal))
  }

  async open() {
    const ctx = this.#ctx
    ctx.effect(() => () => {
      this.#children.endAll('Stopped.')
      return this.#bridge.close()
    })
    ctx.systemPrompt.section({
      name,
      order: 2650,
      interpolate: false,
      text: ({ agent }) => this.#sessions.get(agent?.id)?.policy ?? '',
    })
    ctx.on('agent/created', ({ agent }) => this.#adopt(agent))
    ctx.on('agent/disposed', ({ agent }) => {
      if (this.#sessions.delete(agent.id)) this.#ask('session/detach', { sessionId: agent.id })
    })
    ctx.on('agent/pre-step', (step, next) => this.#beforeStep(step, next))
    ctx.on('agent/turn-stopping', (event) => this.#nudge(event))
    registerCommands(ctx)
    this.#bridge.start()
    await Promise.all([this.#tools, ...ctx.agents.list().map((agent) => this.#adopt(agent))])
  }

  started() {
    this.#tools ??= this.#registerTools()
    for (const session of this.#sessions.values()) this.#attach(session)
  }

  exited(error) {
    this.#warn(error)
    this.#children.endAll('Stopped: codex-workflow exited.')
    for (const session of this.#sessions.values()) {
      session.cwd = null
      session.submission?.answered.resolve()
    }
  }

  async notified(method, params) {
    const session = this.#sessions.get(params?.sessionId)
    try {
      if (session && method === 'session/message') await this.#wake(session, params)
      if (method === 'child/event') await this.#show(session, params)
    } catch (error) {
      this.#warn(error)
    }
  }

  async #adopt(agent) {
    if (agent.session.header.origin === 'subagent') return
    const session = { agent, cwd: null, policy: '', woken: new Set(), submission: null, submitted: false }
    this.#sessions.set(agent.id, session)
    await this.#attach(session)
    await this.#tools
  }

  /** Attaches the session once, and again after a restart, a release or a change of its folder. */
  #attach(session) {
    const cwd = this.#folderOf(session.agent)
    if (cwd !== session.cwd) {
      session.cwd = cwd
      session.attached = Promise.all([
        this.#ask('session/attach', { sessionId: session.agent.id, cwd }),
        this.#ask('session/policy', { cwd }).then((policy) => (session.policy = policy?.text ?? session.policy)),
      ])
    }
    return session.attached
  }

  /** A session's first step brings it the offer of a plan that another has left. */
  async #beforeStep({ agent }, next) {
    const session = this.#sessions.get(agent.id)
    const decision = await next()
    if (!session || decision.kind === 'reject') return decision
    await this.#attach(session)
    if (session.begun) return decision
    session.begun = true
    const offer = await this.#offerFor(agent).catch((error) => this.#warn(error))
    return offer ? { ...decision, messages: [...decision.messages, notice(offer)] } : decision
  }

  async #offerFor(agent) {
    const cwd = this.#folderOf(agent)
    const listed = await this.#ask('workflow/list', { cwd, active: true })
    if (!listed) return
    await Promise.all(listed.workflows.map((workflow) => this.#release(workflow)))
    return (await this.#ask('session/attach', { sessionId: agent.id, cwd }))?.offer
  }

  /**
   * dsh has no `/clear`, and its sessions do not end: the user just begins another, perhaps after a restart.
   * So that is when an idle one leaves its plan. Its own next step takes the plan back, if nobody else has.
   */
  async #release({ sessionId, mode, action }) {
    if (mode !== 'planned' || action === 'wait') return
    if (!(await this.#ctx.get('sessionPersistence').stat(sessionId))) return // another host owns that session
    const owner = this.#sessions.get(sessionId)
    if (owner && owner.agent.status !== 'idle') return
    if (owner) owner.cwd = null
    await this.#ask('session/detach', { sessionId })
  }

  async #question(params, signal) {
    const session = this.#sessions.get(params.sessionId)
    if (session) await this.#attach(session)
    const view = await this.#bridge.call('workflow/ask', params, signal)
    return view.answer ?? view.error?.message ?? 'There was no answer. Ask again.'
  }

  async #registerTools() {
    const listed = await this.#ask('tools/list', {})
    if (!listed) this.#tools = null // the next process is asked again
    for (const { name, description, inputSchema } of listed?.tools ?? []) {
      const { cwd, waitSeconds, ...properties } = inputSchema.properties
      const required = inputSchema.required ?? []
      const polls = name === 'codex_workflow_status'
      if (polls) properties.waitSeconds = waitSeconds
      const supplied = (agent) => ({
        sessionId: agent.id,
        ...(cwd && !polls && { cwd: this.#folderOf(agent) }),
        ...(waitSeconds && !polls && { waitSeconds: name === SUBMIT ? 0 : WAIT_SECONDS }),
      })
      this.#ctx.tools.register({
        name,
        description,
        parameters: { ...inputSchema, properties, required: required.filter((key) => key in properties) },
        output: { schema: {}, render: (_, view) => [{ type: 'text', text: JSON.stringify(view) }] },
        execute: (args, exec) => this.#execute(name, { ...args, ...supplied(exec.agent) }, exec),
      })
    }
  }

  async #execute(name, args, exec) {
    const session = this.#sessions.get(exec.agent.id)
    if (session) await this.#attach(session)
    const submission = session && name === SUBMIT && new Submission()
    if (submission) session.submission = submission
    const result = await callTool(this.#ctx, this.#bridge, { name, arguments: args }, exec)
    if (result.isError) {
      if (submission) submission.answered.resolve()
      throw new Error(result.content[0].text)
    }
    if (submission) {
      await patiently(submission.shown.promise, submission.answered.promise)
      session.submitted = true
      exec.concludeTurn()
    }
    return result.structuredContent
  }

  async #show(session, event) {
    if (event.type === 'activity') this.#children.activity(event)
    const submission = session?.submission
    if (event.type === 'end') await this.#children.end(event, submission && patiently(submission.answered.promise))
    if (event.type === 'start' && session) {
      await this.#children.start(session.agent, event).finally(() => submission?.shown.resolve())
    }
  }

  /** A bridge that dies before the acknowledgement sends the message again. */
  async #wake(session, { sessionId, messageId, text }) {
    if (!session.woken.has(messageId)) {
      session.agent.followup(notice(text))
      session.woken.add(messageId)
    }
    session.submission?.answered.resolve()
    if (await this.#ask('session/ack', { sessionId, messageId })) session.woken.delete(messageId)
  }

  async #nudge({ agent, turn }) {
    const session = this.#sessions.get(agent.id)
    if (!session) return
    if (session.submitted) return void (session.submitted = false) // we ended this turn ourselves
    const asked = this.#ask('session/turnStopping', { sessionId: agent.id, turnId: turn, cwd: this.#folderOf(agent) })
    const [nudge] = await Promise.all([asked, this.#attach(session)])
    if (nudge?.text) agent.steer(notice(nudge.text))
  }

  /** Calls the bridge. Resolves to undefined if it refuses, dies or stays silent. */
  #ask(method, params) {
    return this.#bridge.call(method, params, AbortSignal.timeout(PATIENCE_MS)).catch((error) => this.#warn(error))
  }

  #folderOf({ session }) {
    return this.#ctx.get('workingDirectory')?.get(session) ?? session.header.cwd ?? process.cwd()
  }

  #warn(error) {
    this.#ctx.logger.warn(`${name}: ${error?.message}`)
  }
}

/**
 * A headless dsh exits when the session is idle and no child runs. So the turn ends only once the child is
 * `shown`, and the child only once its verdict has `answered` the session.
 */
class Submission {
  shown = Promise.withResolvers()
  answered = Promise.withResolvers()
}

const patiently = (...promises) => Promise.race([...promises, sleep(PATIENCE_MS, undefined, { ref: false })])
